description: Classifies handwritten digits with a Fourier network in partially coherent light.
bench: benches/afnn.yaml

parameters:
  images: 500
  incoherence: 0.49
  exposure: 1 s
  masks: masks/afnn.npz
  seed: 0

steps:
  - upload_masks: {file: $masks}
  # With no set_power before it, this step finds its own power on training images.
  - classify:
      dataset: {name: mnist, split: test, count: $images}
      random_phase: {incoherence: $incoherence, interval: 20 ms}
      exposure: $exposure

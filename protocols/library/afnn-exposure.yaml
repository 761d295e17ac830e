description: >
  Accuracy against the exposure, and so against the number of random maps that it averages.
  Names the shortest exposure that loses nothing.
bench: benches/afnn-exact.yaml

parameters:
  images: 200
  exposures: [10 ms, 40 ms, 100 ms, 200 ms, 500 ms]
  incoherence: 0.5
  tolerance: 1 %  # A loss of accuracy that counts as none.
  splits: [train, test]  # The exposure is chosen on training images. Test images give the curve.
  interval: 20 ms
  seed: 0

steps:
  - upload_masks:
      train: {incoherence: $incoherence}
  # Each step finds its own power, so short exposures need a weaker filter than a second does.
  - sweep:
      over: {exposure: $exposures, split: $splits}
      shuffle: true
      steps:
        - classify:
            dataset: {name: mnist, split: $split, count: $images}
            random_phase: {incoherence: $incoherence, interval: $interval}
            exposure: $exposure
            model: true
  - choose: {least: exposure, tolerance: $tolerance}

description: >
  The light in the Fourier plane, and accuracy against the size of a mask that was trained at that
  size. The operator is asked to move the camera to the Fourier plane and back.
bench: benches/afnn-wide.yaml

parameters:
  images: 200
  incoherences: [0.05, 0.3, 0.6]
  sizes: [24, 48, 96, 192, 384]  # Widths in pixels of the SLM. Open the iris for the largest.
  epochs: 2
  fourier_setup: fourier-camera  # The set-up, in the bench file, with the camera in that plane.
  interval: 20 ms
  exposure: 1 s
  seed: 0

steps:
  # Accuracy comes first, as moving the camera spoils its registration.
  - sweep:
      over: {incoherence: $incoherences, mask_pixels: $sizes}
      shuffle: true
      steps:
        - upload_masks:
            train: {incoherence: $incoherence, size: $mask_pixels, epochs: $epochs}
        - classify:
            dataset: {name: mnist, split: test, count: $images}
            random_phase: {incoherence: $incoherence, interval: $interval}
            exposure: $exposure
            model: true
  - ask: {setup: $fourier_setup}
  - sweep:
      over: {incoherence: $incoherences}
      shuffle: true
      steps:
        - spectrum:
            image: {name: mnist, split: test, classes: ["0"], count: 1}
            random_phase: {incoherence: $incoherence, interval: $interval}
            exposure: $exposure
            mask_sizes: $sizes
  - ask: {setup: main}

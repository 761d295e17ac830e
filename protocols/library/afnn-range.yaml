description: One mask trained for a range of incoherence, beside one trained for a single value.
bench: benches/afnn.yaml

parameters:
  images: 200
  range: [0, 0.9]
  single: 0.25
  incoherences: [0, 0.25, 0.5, 0.75, 0.9]
  interval: 20 ms
  exposure: 1 s
  seed: 0

steps:
  - sweep:
      over: {trained: [$range, $single], incoherence: $incoherences}
      shuffle: true
      steps:
        - upload_masks:
            train: {incoherence: $trained}
        - classify:
            dataset: {name: mnist, split: test, count: $images}
            random_phase: {incoherence: $incoherence, interval: $interval}
            exposure: $exposure
            model: true

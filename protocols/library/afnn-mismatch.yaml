description: Accuracy for each pair of the incoherence that masks were trained for and that of the light.
bench: benches/afnn.yaml

parameters:
  images: 200
  incoherences: [0, 0.25, 0.5, 0.75, 1]
  interval: 20 ms
  exposure: 1 s
  seed: 0

steps:
  - sweep:
      over: {trained: $incoherences, incoherence: $incoherences}
      shuffle: true
      steps:
        - upload_masks:
            train: {incoherence: $trained}
        - classify:
            dataset: {name: mnist, split: test, count: $images}
            random_phase: {incoherence: $incoherence, interval: $interval}
            exposure: $exposure
            model: true

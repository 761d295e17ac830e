description: >
  Accuracy against incoherence, each with masks that were trained for it, and the model's
  prediction beside it. Names the best incoherence for this bench.
bench: benches/afnn.yaml

parameters:
  images: 200
  incoherences: [0, 0.25, 0.5, 0.75, 0.9, 1]
  trainings: 2
  splits: [train, test]  # The best is chosen on training images. Test images give the curve.
  interval: 20 ms
  exposure: 1 s
  seed: 0

steps:
  # Each repeat trains from another seed, and takes the conditions in an order of its own.
  - sweep:
      over: {incoherence: $incoherences}
      repeat: $trainings
      shuffle: true
      steps:
        - upload_masks:
            train: {incoherence: $incoherence, seed: $repeat}
        - sweep:
            over: {split: $splits}
            steps:
              - classify:
                  dataset: {name: mnist, split: $split, count: $images}
                  random_phase: {incoherence: $incoherence, interval: $interval}
                  exposure: $exposure
                  model: true
  - choose: {best: incoherence}

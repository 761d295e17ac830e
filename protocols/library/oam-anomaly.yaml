description: Reads six orders of OAM in one frame, and clusters them to find abnormal images.
bench: benches/oam.yaml

# For your own images, give both data sets a `path` and a `size`, and `normal` its `classes`.
parameters:
  normal: {name: fashion-mnist, split: train, classes: [trouser, sneaker]}
  unknown: {name: fashion-mnist, count: 400, classes: [trouser, sneaker, bag, pullover]}
  targets: [[-9, -6, -3], [3, 6, 9]]  # The orders of each normal class.
  exposure: 1 s  # These masks trade light for tight clusters.
  seed: 0

steps:
  - upload_masks:
      train:
        network: oam
        dataset: $normal
        orders: $targets
        decoder: fork
        loss: one-class
        epochs: 30
        rate: 0.2
        efficiency: 0.15
  - find_anomalies:
      dataset: $unknown
      exposure: $exposure

description: Encodes three kinds of clothing as orders of OAM, and reads them 3 m away.
bench: benches/oam.yaml

parameters:
  images: 300
  exposure: 10 ms
  seed: 0

steps:
  - upload_masks:
      train:
        network: oam
        dataset: {name: fashion-mnist, classes: [t-shirt, trouser, ankle-boot]}
        orders: [1, 3, 5]
        epochs: 15
        efficiency: 0.4
        purity: 0.5
        # What is left of the bench's flaws after calibration.
        jitter: 25 um
        curvature: 0.03
        stray: 3 %
  - classify:
      dataset: {name: fashion-mnist, count: $images, classes: [t-shirt, trouser, ankle-boot]}
      exposure: $exposure
      model: true

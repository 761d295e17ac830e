description: Encodes three kinds of clothing as orders of OAM, and reads them 3 m away.
bench: benches/oam.yaml

parameters:
  images: 300
  pictures: 6
  exposure: 10 ms
  seed: 0

steps:
  - upload_masks:
      train:
        network: oam
        dataset: {name: fashion-mnist, classes: [t-shirt, trouser, ankle-boot]}
        orders: [1, 3, 5]
        epochs: 20
        efficiency: 0.1
        purity: 0.2
        # What calibration may leave of the bench's flaws.
        jitter: 25 um
        stray: 3 %
  - classify:
      dataset: {name: fashion-mnist, count: $images, classes: [t-shirt, trouser, ankle-boot]}
      exposure: $exposure
  - oam_spectrum:
      dataset: {name: fashion-mnist, count: $pictures, classes: [t-shirt, trouser, ankle-boot]}
      orders: [-1, 0, 1, 2, 3, 4, 5, 6, 7]
      exposure: $exposure
  - ask: {setup: output}
  - photograph:
      dataset: {name: fashion-mnist, count: $pictures, classes: [t-shirt, trouser, ankle-boot]}
      width: 3.2 mm
      exposure: $exposure
  - ask: {setup: main}

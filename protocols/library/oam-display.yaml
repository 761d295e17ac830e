description: Sends digits 1 and 2 as l = 4 and -4, and each brings up its picture from one hologram.
bench: benches/oam.yaml

parameters:
  images: 100
  exposure: 300 ms
  seed: 0

steps:
  - upload_masks:
      train:
        network: oam
        dataset: {name: mnist, classes: [1, 2]}
        orders: [4, -4]
        decoder: hologram
        pictures:
          - [".#.", "##.", ".#.", ".#.", "###"]
          - ["###", "..#", "###", "#..", "###"]
        epochs: 10
        efficiency: 0.05
        purity: 0.1
        jitter: 25 um
        stray: 3 %
  - photograph:
      dataset: {name: mnist, count: 3, classes: [1, 2]}
      margin: 0.5 mm
      exposure: $exposure
  # The picture whose dots hold more light wins.
  - classify:
      dataset: {name: mnist, count: $images, classes: [1, 2]}
      exposure: $exposure

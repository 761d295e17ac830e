description: Moves the OAM link's decoder off the beam, as an eavesdropper's would be.
bench: benches/oam.yaml

parameters:
  images: 60
  offsets: [0 mm, 0.25 mm, 0.5 mm, 0.75 mm, 1 mm, 1.5 mm, 2 mm]
  exposure: 10 ms
  seed: 0

steps:
  # The masks of oam-link.
  - upload_masks:
      train:
        network: oam
        dataset: {name: fashion-mnist, classes: [t-shirt, trouser, ankle-boot]}
        orders: [1, 3, 5]
        epochs: 20
        efficiency: 0.1
        purity: 0.2
        jitter: 25 um
        stray: 3 %
  - sweep:
      over: {offset: $offsets}
      steps:
        - eavesdrop:
            dataset: {name: fashion-mnist, count: $images, classes: [t-shirt, trouser, ankle-boot]}
            offset: $offset
            exposure: $exposure

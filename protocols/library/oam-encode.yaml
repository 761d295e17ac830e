description: Encodes ten classes as l = 9, 7, ... -9, on an imagined bench with five layers.
bench: benches/oam-five-layers.yaml

# For EMNIST: --set dataset=emnist-letters --set classes=[a,b,c,d,e,f,g,h,i,j] --set folder=DIR
parameters:
  dataset: mnist
  classes: null
  folder: null
  epochs: 45
  harden: auto  # On a calibrated bench, takes masks that bear the flaws that are left.
  images: 200
  exposure: 10 ms
  seed: 0

steps:
  - upload_masks:
      train:
        network: oam
        dataset: {name: $dataset, classes: $classes, folder: $folder}
        orders: [9, 7, 5, 3, 1, -1, -3, -5, -7, -9]
        radial: 6
        pixel: 37.5 um
        epochs: $epochs
        batch: 1000
        rate: 0.6
        distortion: 0.02
        held_out: 2 %
        efficiency: 0.02
        purity: 0.01
        noise: 0
        harden: $harden
  - classify:
      dataset: {name: $dataset, classes: $classes, folder: $folder, count: $images}
      exposure: $exposure

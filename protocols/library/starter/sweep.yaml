# yaml-language-server: $schema=schemas/protocol.json
description: Accuracy of one mask against the incoherence of the light.

parameters:
  images: 100

steps:
  - upload_masks: {file: masks/afnn.npz}
  - sweep:
      over: {incoherence: [0, 0.25, 0.5, 0.75]}
      shuffle: true  # So that drift cannot pose as an effect.
      steps:
        - classify:
            dataset: {name: mnist, count: $images}
            random_phase: {incoherence: $incoherence}

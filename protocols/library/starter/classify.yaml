# yaml-language-server: $schema=schemas/protocol.json
# Try it with: labctl run classify.yaml --dry-run --set images=50
description: Classifies handwritten digits.

# Steps refer to these as $name, and --set changes them.
parameters:
  images: 500
  incoherence: 0.49

steps:
  # Paths start at this file. `train: {incoherence: $incoherence}` would train masks instead.
  - upload_masks: {file: masks/afnn.npz}
  # Without this step, classify finds its own power:
  # - set_power: {power: 1 mW}
  - classify:
      dataset: {name: mnist, split: test, count: $images}  # Or {path: a folder of class folders}
      random_phase: {incoherence: $incoherence, interval: 20 ms}
      exposure: 1 s  # Every physical value has its unit.

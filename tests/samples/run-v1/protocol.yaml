steps:
  - upload_masks: {file: afnn.npz}
  - classify: {dataset: {name: mnist, count: 2}, random_phase: {incoherence: 0.49}}

description: >
  Wins back the accuracy that a real bench loses. It classifies with nominal masks on a bench that is
  only aligned, again once the SLMs are calibrated, and then with masks adapted to the bench.
bench: benches/afnn.yaml

parameters:
  images: 500
  incoherence: 0
  exposure: 1 s
  wait: 0 s  # Between adapting and the last result, to see what drift costs.
  training: {name: mnist-sample}  # The 3,000 training images that come with labctl.
  seed: 0

steps:
  - calibrate: {routine: registration, only: true}
  - upload_masks: {train: {incoherence: $incoherence}}
  - sweep:
      over: {stage: [aligned]}
      steps:
        - classify: &digits
            dataset: {name: mnist, split: test, count: $images}
            random_phase: {incoherence: $incoherence, interval: 20 ms}
            exposure: $exposure

  - calibrate: {routine: all}
  - sweep:
      over: {stage: [calibrated]}
      steps:
        - classify: *digits

  - upload_masks: {train: {incoherence: $incoherence}, adapt: {dataset: $training}}
  - wait: {time: $wait}
  - sweep:
      over: {stage: [adapted]}
      steps:
        - classify: *digits

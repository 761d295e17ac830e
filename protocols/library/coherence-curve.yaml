description: Measures incoherence against the depth of the random maps, with double slits.
bench: benches/afnn.yaml

parameters:
  depths: [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]
  interval: 20 ms
  cell: 40 um
  exposure: 0.8 s
  seed: 0

steps:
  # The spots must be found, and a depth means little until the grey levels are known.
  - calibrate: {routine: [registration, phase-table]}
  - sweep:
      over: {depth: $depths}
      steps:
        - double_slit:
            random_phase: {depth: $depth, interval: $interval, cell: $cell}
            exposure: $exposure

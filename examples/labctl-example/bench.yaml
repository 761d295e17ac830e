name: example
wavelength: 633 nm
beam_radius: 0.3 mm
devices:
  laser: {driver: manual-laser, power: 1 mW}
  camera: {driver: example-camera, serial: A1, pixels: [320, 240], pitch: 10 um}
limits: {power: 1 mW}
light_path:
  - filter: {density: 6}
  - device: camera

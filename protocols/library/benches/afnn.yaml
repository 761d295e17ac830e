# A partially coherent Fourier network: random phase, input image, lens, trained mask, lens, camera.
# The addresses are examples. Simulated runs do not use them.
name: afnn
wavelength: 532 nm
beam_radius: 8.3 mm

# Protocols name these roles, so keep the names when you change a driver.
devices:
  laser: {driver: cobolt, address: ASRL3::INSTR, power: 50 mW}
  plate: {driver: ell14, address: ASRL4::INSTR, brightest: 0 deg}
  meter:
    driver: pm100
    address: USB0::0x1313::0x8078::P0000000::INSTR
    position: before-shutter  # A pick-off, so the power is set with the beam blocked.
    fraction: 10 %
  shutter: {driver: sc10, address: ASRL5::INSTR}
  diffuser:  # Shows the random phase maps.
    driver: display
    screen: HDMI-1
    pixels: [1920, 1200]
    pitch: 8 um
    refresh: 60 Hz
    settle: 20 ms
    efficiency: 80 %
  input:
    driver: dlpc900
    pixels: [1920, 1080]
    pitch: 7.56 um
    efficiency: 60 %
  fourier:  # Shows the trained mask.
    driver: holoeye
    pixels: [1920, 1200]
    pitch: 8 um
    refresh: 60 Hz
    settle: 100 ms
    efficiency: 80 %
    zero_order: 1 %
  camera:
    driver: basler
    serial: "22000000"
    pixels: [2040, 2048]
    pitch: 5.5 um
    binning: 4
    global_shutter: true  # As on the acA2040-90um. Remove this for a rolling shutter.

limits:
  power: 20 mW
  irradiance: {fourier: 2 W/cm^2}

light_path:
  - device: diffuser
  - relay: {magnification: -1}
  - device: input
  - lens: {focal_length: 150 mm}
  - iris: {diameter: 2.05 mm}  # Stops the light that would miss the mask.
  - device: fourier
  - lens: {focal_length: 150 mm}
  - filter: {density: 4.5}  # A second of unfiltered light would overfill the sensor.
  - device: camera

# Other arrangements, which a protocol asks the operator to make.
setups:
  fourier-camera:
    instruction: >-
      Take out the iris and the Fourier SLM, and put the camera in their place,
      behind a filter of density 6
    light_path:
      - device: diffuser
      - relay: {magnification: -1}
      - device: input
      - lens: {focal_length: 150 mm}
      - filter: {density: 6}
      - device: camera

# NOT a bench that was ever built. The five-layer OAM network was published as a simulation, so this
# is oam.yaml with three more layers, narrower irises, and the decoder in the output plane.
name: oam-five-layers
wavelength: 632.8 nm
beam_radius: 4 mm

# Protocols name these roles, so keep the names when you change a driver.
devices:
  laser: {driver: manual-laser, power: 5 mW}  # He-Ne
  plate: {driver: ell14, address: ASRL4::INSTR, brightest: 0 deg}
  meter:
    driver: pm100
    address: USB0::0x1313::0x8078::P0000000::INSTR
    position: before-shutter
    fraction: 10 %
  shutter: {driver: sc10, address: ASRL5::INSTR}
  input:  # Hamamatsu X13138 between polarisers: the image times the kernel's modulus.
    {driver: display, screen: DP-1, pixels: [1272, 1024], pitch: 12.5 um, efficiency: 80 %,
     mode: amplitude}
  kernel:  # Holoeye PLUTO-2: the kernel's phase.
    {driver: display, screen: HDMI-1, pixels: [1920, 1080], pitch: 8 um, efficiency: 65 %}
  layer1: {driver: display, screen: DP-2, pixels: [1272, 1024], pitch: 12.5 um, efficiency: 80 %}
  layer2: {driver: display, screen: DP-3, pixels: [1272, 1024], pitch: 12.5 um, efficiency: 80 %}
  layer3: {driver: display, screen: DP-4, pixels: [1272, 1024], pitch: 12.5 um, efficiency: 80 %}
  layer4: {driver: display, screen: DP-5, pixels: [1272, 1024], pitch: 12.5 um, efficiency: 80 %}
  layer5: {driver: display, screen: DP-6, pixels: [1272, 1024], pitch: 12.5 um, efficiency: 80 %}
  decoder:  # Holoeye GAEA-2
    {driver: display, screen: HDMI-2, pixels: [3840, 2160], pitch: 3.74 um, efficiency: 60 %}
  camera:  # Basler acA2040-90uc. Only its red pixels are used.
    driver: basler
    serial: "22000000"
    pixels: [2040, 2046]
    pitch: 5.5 um
    bayer: BG
    binning: 2

limits:
  power: 5 mW

light_path:
  - iris: {diameter: 2.4 mm, shape: square}
  - device: input
  - mirror: x
  - relay: {magnification: -1}
  - device: kernel
  - mirror: x
  - relay: {magnification: -1}
  - distance: 5 cm
  - iris: {diameter: 2.4 mm, shape: square}
  - device: layer1
  - mirror: x
  - distance: 20 cm
  - iris: {diameter: 2.4 mm, shape: square}
  - device: layer2
  - mirror: x
  - distance: 20 cm
  - iris: {diameter: 2.4 mm, shape: square}
  - device: layer3
  - mirror: x
  - distance: 20 cm
  - iris: {diameter: 2.4 mm, shape: square}
  - device: layer4
  - mirror: x
  - distance: 20 cm
  - iris: {diameter: 2.4 mm, shape: square}
  - device: layer5
  - mirror: x
  - distance: 20 cm
  - iris: {diameter: 2.8 mm}
  - device: decoder
  - mirror: x
  - lens: {focal_length: 350 mm}
  - filter: {density: 2}
  - device: camera

simulation:
  samples: 224  # 11 um across a layer, which is finer than its pixels.

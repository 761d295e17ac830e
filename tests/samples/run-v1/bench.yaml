{
 "name": "afnn",
 "wavelength": "5.32e-07 m",
 "beam_radius": "0.0083 m",
 "devices": {
  "laser": {
   "driver": "cobolt",
   "timeout": "2 s",
   "address": "ASRL3::INSTR",
   "backend": null,
   "power": "0.05 W",
   "warm_up": "10 s"
  },
  "plate": {
   "driver": "ell14",
   "timeout": "2 s",
   "address": "ASRL4::INSTR",
   "backend": null,
   "brightest": "0 deg",
   "extinction": 0.001,
   "speed": "430 deg/s",
   "bus_address": "0",
   "tolerance": "0.2 deg"
  },
  "meter": {
   "driver": "pm100",
   "timeout": "2 s",
   "address": "USB0::0x1313::0x8078::P0000000::INSTR",
   "backend": null,
   "position": "before-shutter",
   "fraction": 0.1,
   "averaging": "0.03 s",
   "low_pass": false
  },
  "shutter": {
   "driver": "sc10",
   "timeout": "2 s",
   "address": "ASRL5::INSTR",
   "backend": null,
   "settle": "0.02 s",
   "baud": 9600
  },
  "diffuser": {
   "driver": "display",
   "timeout": "2 s",
   "pixels": [
    1920,
    1200
   ],
   "pitch": "8e-06 m",
   "refresh": "60 Hz",
   "settle": "0.02 s",
   "mode": "phase",
   "two_pi_level": 256.0,
   "flatness": null,
   "flatness_sign": 1,
   "zero_order": 0.0,
   "efficiency": 0.8,
   "screen": "HDMI-1",
   "signal": null,
   "vsync": true,
   "window": "fullscreen",
   "allow_primary": false,
   "x_display": null
  },
  "input": {
   "driver": "dlpc900",
   "timeout": "2 s",
   "pixels": [
    1920,
    1080
   ],
   "pitch": "7.56e-06 m",
   "settle": "0.001 s",
   "efficiency": 0.6,
   "path": null,
   "stepping": "reorder",
   "dwell": "0.001 s",
   "report_rate": "1000 Hz"
  },
  "fourier": {
   "driver": "holoeye",
   "timeout": "2 s",
   "pixels": [
    1920,
    1200
   ],
   "pitch": "8e-06 m",
   "refresh": "60 Hz",
   "settle": "0.1 s",
   "mode": "phase",
   "two_pi_level": 256.0,
   "flatness": null,
   "flatness_sign": 1,
   "zero_order": 0.01,
   "efficiency": 0.8,
   "sdk": null,
   "version": null,
   "name": null,
   "serial": null
  },
  "camera": {
   "driver": "basler",
   "timeout": "2 s",
   "pixels": [
    128,
    128
   ],
   "pitch": "88 um",
   "bits": 12,
   "bayer": null,
   "binning": 1,
   "min_exposure": "5e-05 s",
   "max_exposure": "10 s",
   "row_time": "1.08e-05 s",
   "full_well": 2560000,
   "read_noise": 13.0,
   "quantum_efficiency": 0.5,
   "black_level": 32,
   "serial": "22000000",
   "transport": "usb",
   "address": null,
   "trigger": "software",
   "trigger_edge": "rising",
   "black_level_step": null
  }
 },
 "limits": {
  "power": "0.02 W",
  "irradiance": {
   "fourier": "20000 W/m^2"
  }
 },
 "light_path": [
  {
   "device": "diffuser"
  },
  {
   "relay": {
    "magnification": -1.0
   }
  },
  {
   "device": "input"
  },
  {
   "lens": {
    "focal_length": "0.15 m"
   }
  },
  {
   "iris": {
    "diameter": "0.00205 m",
    "shape": "round"
   }
  },
  {
   "device": "fourier"
  },
  {
   "lens": {
    "focal_length": "0.15 m"
   }
  },
  {
   "filter": {
    "density": 4.5
   }
  },
  {
   "device": "camera"
  }
 ],
 "setups": {}
}
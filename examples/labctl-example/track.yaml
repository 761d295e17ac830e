steps:
  - set_power: {power: 1 mW}
  - track_spot: {exposure: 10 ms, frames: 5, every: 1 s}

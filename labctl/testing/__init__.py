"""Contract tests that every driver and simulated device must pass."""

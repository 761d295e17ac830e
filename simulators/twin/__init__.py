"""The simulated light path."""

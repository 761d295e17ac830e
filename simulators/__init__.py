"""The twin, simulated devices, byte-level emulators and fault injection."""

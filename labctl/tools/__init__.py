"""Tools for the operator at the bench: diagnose devices, hold patterns up, take a frame."""

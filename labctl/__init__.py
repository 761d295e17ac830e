"""Runs optical neural network benches."""

"""Adds a camera and a step to labctl."""

"""Routines for a chain of SLMs in free space, such as the OAM bench."""

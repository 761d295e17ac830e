"""Instruments imitated at the level of their wire format or vendor library."""

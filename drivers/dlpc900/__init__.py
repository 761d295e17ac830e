"""Texas Instruments DLPC900."""

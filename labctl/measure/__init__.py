"""Taking frames that can be trusted, for steps and calibration routines alike."""

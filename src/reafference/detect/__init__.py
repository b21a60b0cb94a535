"""From prediction error to a calibrated alarm."""

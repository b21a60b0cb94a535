"""Forward models: the next frame from the current one and the motor command."""

"""The simulated humanoid and retina."""

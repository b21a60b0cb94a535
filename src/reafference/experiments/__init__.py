"""The two papers' experiments, and the demo."""

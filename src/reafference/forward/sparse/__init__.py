"""The forward paper's full-resolution model: a sparse predictor for each action."""

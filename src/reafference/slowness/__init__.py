"""Slow Feature Analysis and the filters that build on it."""

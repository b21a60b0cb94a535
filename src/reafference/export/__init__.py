"""Frozen models as C."""

"""Which command belongs to which change of frame.

*Footage* is one input, a *run* a stretch of it without a gap, and a *transition* two successive
frames with the command that acted between them.
"""

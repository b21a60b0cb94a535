"""Users' files, read as their loggers wrote them."""

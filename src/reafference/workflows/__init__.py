"""The work behind each command: from files to files."""

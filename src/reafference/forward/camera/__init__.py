"""What `forward fit` saves and `forward apply` runs, whichever model is inside."""

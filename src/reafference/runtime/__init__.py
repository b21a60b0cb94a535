"""What runs on the robot: frozen models, their streams and the model file."""

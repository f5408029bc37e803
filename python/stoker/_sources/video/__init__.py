"""Video files: clips for training, and single frames."""

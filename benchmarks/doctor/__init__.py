"""Training scripts with one planted cause each, to hold `stoker doctor` to."""

"""Training scripts with one planted cause each, for testing `stoker doctor`."""

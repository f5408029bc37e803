"""Reading files: the lowest layer of the package."""

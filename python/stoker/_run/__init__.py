"""`stoker run`: starts a command whose DataLoaders all use the engine."""

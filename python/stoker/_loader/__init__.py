"""Iteration: a loader's position, its share of the data, and the workers that run users' code."""

from stoker._loader.loadable import Loadable
from stoker._loader.loader import EpochIterator, Loader
from stoker._loader.position import Cursor

__all__ = ["Cursor", "EpochIterator", "Loadable", "Loader"]

"""A module for each library, whose `patches()` lists what it replaces while a session is open.

A hook raises `UnsupportedError` before it has changed anything, and the original then runs. A
module's `finish(session)` makes real what is still recording when the session closes.
"""

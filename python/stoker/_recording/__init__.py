"""Runs other libraries' image code on images that only record what is done to them.

While a `Session` is open, the libraries' own functions are replaced by the hooks in `hooks`. A hook
appends a step to a `Recording`, which the engine renders later. Where a hook does not know how, the
image is rendered at once, and the library's own code goes on. docs/dataloader.md has the design.
"""

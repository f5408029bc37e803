"""The part of the doctor that runs inside the training processes. It only measures.

It is loaded before the script and without the rest of stoker, so it uses relative imports and
the standard library alone. Frameworks reach it as arguments, once the script has imported them.
"""

from .startup import start_from_environment

__all__ = ["start_from_environment"]

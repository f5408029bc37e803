"""The ops for `Pipeline.map`. Each class is made from its declaration in the engine."""

from stoker import _op
from stoker._function import Function
from stoker._op import Op

globals().update({name: _op.make_class(op) for name, op in _op.DECLARATIONS.items()})

__all__ = ["Function", "Op"]
__all__ += list(_op.DECLARATIONS)

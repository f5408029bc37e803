"""The functions of torch that a RecordedTensor answers without its values."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import torch

from stoker._recording.recording import Recording, Rect, UnsupportedError, require
from stoker._recording.tables import DTYPES, map_values
from stoker._recording.tensors import RecordedTensor, is_recorded, like, recording_of, stack

_PROPERTIES = "shape device layout requires_grad grad_fn is_cpu is_cuda is_nested is_sparse"
_QUERIES = "size dim ndimension numel nelement element_size is_floating_point is_complex __len__"

# Each result depends on one value alone. With a final underscore, they work in place.
_POINTWISE = (
    "add sub subtract mul multiply div divide true_divide neg abs pow sqrt square exp log log1p "
    "clamp clip clamp_min clamp_max floor ceil round trunc sigmoid tanh bitwise_not bitwise_and "
    "float half bfloat16 byte"
)
_OPERATORS = "add sub mul truediv div floordiv pow and neg invert"


def _metadata(function: Any, tensor: Any, *args: Any, **kwargs: Any) -> Any:
    require(is_recorded(tensor))
    with torch._C.DisableTorchFunctionSubclass():
        return function(tensor, *args, **kwargs)


def pointwise(function: Callable[..., Any], tensor: Any, *args: Any, **kwargs: Any) -> Any:
    before = recording_of(tensor)
    recording, is_same = map_values(before, function, *args, **kwargs)
    if not is_same:
        return like(tensor, recording)
    if recording.steps != before.steps:
        replace(tensor, recording)
    return _plain(tensor)


def _plain(tensor: Any) -> Any:
    """torchvision's Image gives plain tensors, even from a function that returns its argument."""
    return tensor if type(tensor) is RecordedTensor else tensor.as_subclass(torch.Tensor)


def replace(tensor: RecordedTensor, recording: Recording) -> None:
    """An edit in place, which the tensor's views show too."""
    require(tensor._area is None)
    tensor._memory.rows = [recording]


def _copy(tensor: Any, recording: Recording, is_planar: bool) -> Any:
    """Of the same class, as torchvision's images are after `clone` and `to`."""
    return type(tensor).of(recording, tensor._memory.session, is_planar)


def _clone(_: Any, tensor: Any) -> Any:
    return _copy(tensor, recording_of(tensor), tensor._memory.is_planar)


def _contiguous(_: Any, tensor: Any) -> Any:
    recording = recording_of(tensor)
    require(tensor._area is None)
    if tensor._memory.is_planar or recording.channels == 1:
        return _plain(tensor)
    return RecordedTensor.of(recording, tensor._memory.session)


def _to(function: Any, tensor: Any, *args: Any, **kwargs: Any) -> Any:
    require("memory_format" not in kwargs)
    recording, is_same = map_values(recording_of(tensor), function, *args, **kwargs)
    return tensor if is_same else _copy(tensor, recording, tensor._memory.is_planar)


def _detach(_: Any, tensor: Any) -> Any:
    require(is_recorded(tensor))
    return type(tensor).over(tensor._memory, tensor._area)


def _requires_grad(_: Any, tensor: Any, requires_grad: bool = True) -> Any:
    require(is_recorded(tensor) and requires_grad is False)
    return tensor


def _flip(_: Any, tensor: Any, *axes: Any, dims: Any = ()) -> RecordedTensor:
    given = list(axes[0] if len(axes) == 1 and not isinstance(axes[0], int) else axes or dims)
    flip_x, flip_y = given.count(-1) + given.count(2), given.count(-2) + given.count(1)
    require(flip_x + flip_y == len(given) and max(flip_x, flip_y) == 1)
    return like(tensor, recording_of(tensor).orient(flip_x == 1, flip_y == 1))


def _area_of(tensor: Any, index: Any) -> Rect:
    """Where `tensor[:, top:bottom, left:right]` lies in the tensor's memory."""
    require(is_recorded(tensor) and not tensor._memory.leading)
    require(type(index) is tuple and len(index) == 3)
    channels, rows, columns = index
    require(channels is Ellipsis or (type(channels) is slice and channels == slice(None)))
    left, top, width, height = tensor._area or (0, 0, *tensor._memory.rows[0].size)

    def span(part: Any, length: int) -> tuple[int, int]:
        require(type(part) is slice)
        start, stop, step = part.indices(length)
        require(step == 1 and stop > start)
        return operator.index(start), stop - start

    (x, width), (y, height) = span(columns, width), span(rows, height)
    return left + x, top + y, width, height


def _get_item(_: Any, tensor: Any, index: Any) -> RecordedTensor:
    area = _area_of(tensor, index)
    is_whole = area[2:] == tensor._memory.rows[0].size
    return RecordedTensor.over(tensor._memory, None if is_whole else area)


def _set_item(_: Any, tensor: Any, index: Any, value: Any) -> None:
    area = _area_of(tensor, index)
    recording = tensor._memory.rows[0]
    is_tensor = type(value) is torch.Tensor
    require(isinstance(value, (int, float)) or (is_tensor and not value.requires_grad))
    is_plain = not is_tensor or value.shape[-2:].numel() == 1
    shape = (recording.channels, *((1, 1) if is_plain else (area[3], area[2])))
    patch = torch.empty(shape, dtype=DTYPES[recording.dtype], device="cpu")
    try:
        patch[...] = value
    except RuntimeError:
        raise UnsupportedError from None
    values = patch.float().numpy()
    if is_plain:
        recording = recording.then("fill", *area, recording.color(values.ravel().tolist()))
    else:
        recording = recording.then("paste", *area, values.tobytes())
    if recording.dtype != "uint8" and not (is_plain and 0 <= values.min() <= values.max() <= 1):
        recording.white = 0.0
    tensor._memory.rows = [recording]


def _stack(_: Any, tensors: Any, dim: int = 0) -> RecordedTensor:
    require(dim == 0 and isinstance(tensors, (list, tuple)))
    return stack(tensors)


def handlers() -> dict[Any, Callable[..., Any]]:
    tensor = torch.Tensor

    def named(names: list[str]) -> list[Any]:
        """As methods and as functions, where they exist."""
        owners = (tensor, torch._C.TensorBase, torch._C._VariableFunctions)
        return [getattr(owner, name) for name in names for owner in owners if hasattr(owner, name)]

    pointwise_names = [name + end for name in _POINTWISE.split() for end in ("", "_")]
    operators = [f"__{kind}{name}__" for name in _OPERATORS.split() for kind in ("", "r", "i")]
    return {
        **{getattr(tensor, name).__get__: _metadata for name in _PROPERTIES.split()},
        **dict.fromkeys(named(_QUERIES.split()), _metadata),
        **dict.fromkeys(named([*pointwise_names, *operators, "type"]), pointwise),
        **dict.fromkeys(named(["clone"]), _clone),
        **dict.fromkeys(named(["detach"]), _detach),
        **dict.fromkeys(named(["flip"]), _flip),
        **dict.fromkeys(named(["__getitem__"]), _get_item),
        **dict.fromkeys(named(["__setitem__"]), _set_item),
        tensor.contiguous: _contiguous,
        tensor.to: _to,
        tensor.requires_grad_: _requires_grad,
        torch.stack: _stack,
    }

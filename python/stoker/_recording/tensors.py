"""A tensor that records, and turns into a real one in place when its values are needed."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar

import torch

from stoker._recording.payoff import SWAPPING_A_TENSOR
from stoker._recording.recording import REFUSALS, Recording, Rect, require
from stoker._recording.rendering import Output, render
from stoker._recording.session import Session, alive
from stoker._recording.tables import DTYPES
from stoker._values import as_torch

# What torch's functions do to a RecordedTensor. hooks/collation.py and tensor_functions.py fill it.
HANDLERS: dict[Any, Callable[..., Any]] = {}

# Since torch 2.4, C++ that asks for the missing memory can be made to raise, and not to crash.
_guard_memory = getattr(torch._C, "_set_throw_on_mutable_data_ptr", lambda tensor: None)


class Memory:
    """What a tensor and its views share: one image of (channels, height, width), or a stack."""

    __slots__ = ("__weakref__", "is_planar", "leading", "real", "rows", "session", "views")

    def __init__(
        self,
        rows: list[Recording],
        session: Session,
        is_planar: bool,
        leading: tuple[int, ...] = (),
    ) -> None:
        self.rows = rows
        self.session = session
        self.is_planar = is_planar  # or else the channels are last in memory, as decoders give them
        self.leading = leading  # the axes of a stack
        self.views: list[weakref.ref[RecordedTensor]] = []
        self.real: Any = None
        session.tensors.append(weakref.ref(self))

    def output(self, area: Rect | None = None) -> Output:
        rows = self.rows if area is None else [row.crop(area) for row in self.rows]
        first = rows[0]
        plane = (first.height, first.width)
        shape = (first.channels, *plane) if self.is_planar else (*plane, first.channels)
        work = [(row.source, row.steps) for row in rows]
        return Output(first.dtype, (*self.leading, *shape), self.is_planar, work)


class _SameType(type(torch.Tensor)):  # type: ignore[misc]
    """Makes `type(x) == torch.Tensor` hold, and finds the class in dicts of types."""

    stands_for: type

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is cls.stands_for

    def __hash__(cls) -> int:
        return hash(cls.stands_for)


class RecordedTensor(torch.Tensor, metaclass=_SameType):  # type: ignore[misc]
    """It has no memory, so whatever reaches torch's dispatcher is seen, and gets real values."""

    stands_for: ClassVar[type] = torch.Tensor
    # By the class that it stands for, each class of recording tensor.
    classes: ClassVar[dict[type, type[RecordedTensor]]] = {}

    _memory: Memory
    _area: Rect | None  # of a view that shows a part

    def __init_subclass__(cls) -> None:
        cls.classes[cls.stands_for] = cls
        cls.__name__ = cls.stands_for.__name__

    @classmethod
    def over(cls, memory: Memory, area: Rect | None = None) -> RecordedTensor:
        first = memory.rows[0]
        width, height = area[2:] if area else (first.width, first.height)
        shape = (*memory.leading, first.channels, height, width)
        tensor: RecordedTensor = torch.Tensor._make_wrapper_subclass(
            cls, shape, dtype=DTYPES[first.dtype], device="cpu"
        )
        _guard_memory(tensor)
        tensor._memory = memory
        tensor._area = area
        memory.views.append(weakref.ref(tensor))
        return tensor

    @classmethod
    def of(cls, recording: Recording, session: Session, is_planar: bool = True) -> RecordedTensor:
        if start_watching := session.before_first_tensor:
            session.before_first_tensor = None
            start_watching()
        require(session.records_tensors)
        return cls.over(Memory([recording], session, is_planar))

    # torchvision asks for these at every step, and __torch_function__ takes ten times as long.
    @property
    def ndim(self) -> int:
        return 3 + len(self._memory.leading)

    @property
    def dtype(self) -> Any:
        return DTYPES[self._memory.rows[0].dtype]

    def as_subclass(self, cls: type) -> Any:
        if cls in self.classes and is_recorded(self):
            return self.classes[cls].over(self._memory, self._area)
        make_real([self])
        return torch.Tensor.as_subclass(self, getattr(cls, "stands_for", cls))

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if handler := HANDLERS.get(function):
            try:
                return handler(function, *args, **kwargs)
            except REFUSALS:
                pass
        if tensors := _recorded_in((args, kwargs)):
            make_real(tensors)
            return function(*args, **kwargs)
        with torch._C.DisableTorchFunctionSubclass():
            return function(*args, **kwargs)

    @classmethod
    def __torch_dispatch__(
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        # C++ holds references to these tensors, so they cannot be swapped for real ones yet.
        def real(tensor: RecordedTensor) -> Any:
            with tensor._memory.session.lock:
                _render_needed(tensor._memory, None)
            return _view_of(tensor._memory.real, tensor._area)

        args, kwargs = torch.utils._pytree.tree_map_only(RecordedTensor, real, (args, kwargs or {}))
        return function(*args, **kwargs)


RecordedTensor.classes[torch.Tensor] = RecordedTensor
RecordedTensor.__name__ = torch.Tensor.__name__


def is_recorded(value: Any) -> bool:
    return isinstance(value, RecordedTensor) and value._memory.real is None


def rows_of(tensor: RecordedTensor) -> list[Recording]:
    rows, area = tensor._memory.rows, tensor._area
    return rows if area is None else [row.crop(area) for row in rows]


def recording_of(tensor: Any) -> Recording:
    """Of a single image."""
    require(is_recorded(tensor) and not tensor._memory.leading)
    return rows_of(tensor)[0]


def like(tensor: RecordedTensor, recording: Recording) -> RecordedTensor:
    """A new plain tensor, laid out as this one is."""
    session = tensor._memory.session
    return RecordedTensor.of(session.compact(recording), session, tensor._memory.is_planar)


def stack(tensors: Sequence[Any]) -> RecordedTensor:
    require(tensors and all(map(is_recorded, tensors)))
    memory = tensors[0]._memory
    require(all(tensor._memory.leading == memory.leading for tensor in tensors))
    rows = [row for tensor in tensors for row in rows_of(tensor)]
    require(len({(row.width, row.height, row.channels, row.dtype) for row in rows}) == 1)
    return RecordedTensor.over(Memory(rows, memory.session, True, (len(tensors), *memory.leading)))


def _recorded_in(value: Any) -> list[RecordedTensor]:
    if isinstance(value, RecordedTensor):
        return [value]
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, (list, tuple)):
        return [tensor for item in value for tensor in _recorded_in(item)]
    return []


def render_tensors(
    renderer: Any, outputs: Sequence[Output], pins: bool = False, lends: bool = False
) -> list[Any]:
    """With `lends`, all of them lie in the renderer's own memory, as on a GPU they must."""
    # A batch's memory is used again, which spares the page faults of a new allocation.
    tensors = [
        None
        if lends or (len(output.rows) > 1 and not pins)
        else torch.empty(output.shape, dtype=DTYPES[output.dtype], device="cpu", pin_memory=pins)
        for output in outputs
    ]
    places = [None if tensor is None else tensor.view(torch.uint8).numpy() for tensor in tensors]
    results = []
    for output, tensor, array in zip(
        outputs, tensors, render(renderer, outputs, places), strict=True
    ):
        if tensor is None:
            is_on_gpu = not hasattr(array, "shape")
            tensor = torch.from_dlpack(array.__dlpack__()) if is_on_gpu else as_torch(array)
        results.append(tensor if output.is_planar else tensor.movedim(-1, -3))
    return results


def _view_of(real: Any, area: Rect | None) -> Any:
    if area is None:
        return real.detach()
    left, top, width, height = area
    return real[..., top : top + height, left : left + width]


def _render_needed(memory: Memory, area: Rect | None) -> None:
    if memory.real is None:
        session = memory.session
        session.fall_back()
        session.saved -= SWAPPING_A_TENSOR
        for row in memory.rows:
            session.prepare(row)
        [memory.real] = render_tensors(session.renderer, [memory.output(area)])


def _swap_views(memory: Memory) -> None:
    for view in alive(memory.views):
        real = _view_of(memory.real, view._area)
        torch._C._swap_tensor_impl(view, real)
        view.__class__, real.__class__ = view.stands_for, view.__class__
        del view._memory, view._area
    memory.views.clear()


def make_real(tensors: Iterable[Any]) -> None:
    for tensor in tensors:
        memory, area = getattr(tensor, "_memory", None), None
        if not isinstance(memory, Memory):
            continue
        with memory.session.lock:
            if memory.real is None and len(alive(memory.views)) == 1:
                # Nothing else can see the rest of the image.
                area, tensor._area = tensor._area, None
            _render_needed(memory, area)
            _swap_views(memory)


def make_all_real(session: Session, pins: bool = False) -> None:
    """Renders all of a session's tensors that are still in use, together."""
    memories = [memory for memory in alive(session.tensors) if memory.views]
    waiting = [memory for memory in memories if memory.real is None]
    if waiting:
        session.count([row for memory in waiting for row in memory.rows], go_into_batch=True)
        reals = render_tensors(session.renderer, [memory.output() for memory in waiting], pins)
        for memory, real in zip(waiting, reals, strict=True):
            memory.real = real
    for memory in memories:
        _swap_views(memory)

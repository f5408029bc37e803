"""Gives a batch's samples to a `collate_fn`, each as a data set would have given it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from stoker import _core
from stoker._errors import ArgumentError, ArgumentTypeError
from stoker._loader.batch import as_dict, packer
from stoker._loader.generators import Key, seeded_generators
from stoker._loader.lists import unpadded
from stoker._pipeline.base import PipelineBase
from stoker._pipeline.structure import Leaf, Structure, fill
from stoker._values import as_array


class Collation:
    """The engine pads the fields whose shape may vary, and this cuts them back into samples."""

    def __init__(
        self,
        pipeline: PipelineBase,
        function: Callable[[list[Any]], Any],
        structure: Structure | None,
        options: dict[str, Any],
    ) -> None:
        if not callable(function):
            raise ArgumentTypeError(f"loader: collate_fn must be a function; got {function!r:.80}.")
        if pipeline.batch_size is None:
            raise ArgumentError("loader: collate_fn needs batch(), which says how many it gets.")
        info, masks = pipeline._info, options.get("on_error") == "mask"
        self._function, self._structure = function, structure
        self._names = info.columns(masks)
        self._nesting = (info.nesting_with_valid if masks else info.nesting) or None
        self._leaves = {leaf.name: leaf for leaf in structure.leaves} if structure else {}
        self._keeps_items = not info.has_selection and self._leaves.keys() <= set(self._names)
        fields = [field for field in info.fields if field.name in self._names]
        self._images = {field.name for field in fields if field.is_image}
        if info.ops:  # What they have changed is delivered as by any loader.
            changed = {field.name for field in fields if field.is_raster}
            self._leaves = {k: leaf for k, leaf in self._leaves.items() if k not in changed}
        # Images that go back to the data set's form must keep their layout in the engine.
        self.keeps_layout = not self._images.isdisjoint(self._leaves)
        self._wants_planes = self.keeps_layout and options.pop("channels_first", False)
        self._padded = [field.name for field in fields if _may_vary(field, structure)]
        shapes = [f"{name}_shape" for name in self._padded]
        self._selected = list(dict.fromkeys(self._names + shapes))
        ragged = pipeline._then("ragged", fields=self._padded)
        self.core: _core.Pipeline = ragged._then("select", fields=self._selected)._core

    def split(self, values: list[Any]) -> list[Any]:
        columns = dict(zip(self._selected, values, strict=True))
        for name in self._padded:
            columns[name] = unpadded(columns[name], as_array(columns[f"{name}_shape"]).tolist())
        rows = ([self._restored(name, value) for value in columns[name]] for name in self._names)
        pack = packer(self._names, self._nesting)
        return [self._item(as_dict(pack(list(row)))) for row in zip(*rows, strict=True)]

    def collate(self, items: list[Any], key: Key) -> Any:
        """Collators that draw, as for masked language models, repeat when a run is resumed."""
        with seeded_generators(self._function, key):
            return self._function(items)

    def _item(self, fields: dict[str, Any]) -> Any:
        structure = self._structure
        if structure is None or not self._keeps_items:
            return fields
        own = {leaf.name for leaf in structure.leaves}
        added = {name: value for name, value in fields.items() if name not in own}
        values = [fill(part, fields) for part in structure.parts]
        if not added:
            return structure.item.build(values) if structure.item else values[0]
        if structure.item and structure.item.keys is not None:
            return dict(zip(structure.names, values, strict=True)) | added
        return (*values, *added.values())

    def _restored(self, name: str, value: Any) -> Any:
        leaf = self._leaves.get(name)
        if isinstance(value, (str, bytes)) or (leaf and leaf.form == "object"):
            return value
        if leaf is None or leaf.form == "other":
            if self._wants_planes and name in self._images:  # decoded from a file's bytes
                return value.movedim(-1, -3).contiguous()
            is_integer = value.ndim == 0 and as_array(value).dtype.kind in "iub"
            return as_array(value).item() if is_integer else value
        if name in self._images and value.shape[2:] == (1,) and leaf.ndim != 3:
            value = value[..., 0]
        if leaf.form == "torch":
            import torch

            tensor = value if isinstance(value, torch.Tensor) else torch.tensor(as_array(value))
            is_turned = leaf.is_planar and name in self._images
            return (tensor.movedim(-1, 0) if is_turned else tensor).contiguous()
        array = as_array(value)
        if leaf.form == "pillow":
            from PIL import Image

            return Image.fromarray(array)
        if leaf.form == "numpy":
            return array[()]
        return tuple(array.tolist()) if leaf.form == "tuple" else array.tolist()


def _may_vary(field: _core.FieldInfo, structure: Structure | None) -> bool:
    if field.is_string:
        return False
    leaves: Sequence[Leaf] = structure.leaves if structure else ()
    if any(leaf.name == field.name and leaf.is_scalar for leaf in leaves):
        return False
    return field.ragged or field.shape is None or None in field.shape

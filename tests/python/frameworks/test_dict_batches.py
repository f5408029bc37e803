"""A batch is a named tuple that can also be read as a dict."""

import copy
import pickle

import numpy as np
import pytest

import stoker

PIPE = stoker.arrays(x=np.arange(12.0).reshape(6, 2), label=np.arange(6)).batch(3)


def first(pipe=PIPE, *arguments, **options):
    return next(iter(pipe.loader(*arguments, **options)))


def test_it_is_still_a_tuple():
    batch = first()
    x, label = batch
    assert isinstance(batch, tuple)
    assert batch[0] is batch[-2] is batch.x is x
    assert batch[1:][0] is label
    assert batch._replace(label=7)["label"] == 7
    for again in (pickle.loads(pickle.dumps(batch)), copy.deepcopy(batch)):
        assert type(again) is type(batch)
        assert (again["x"] == x).all()


def test_it_reads_as_a_dict():
    batch = first()
    assert batch["x"] is batch.x
    assert (lambda label, x: label)(**batch) is batch.label
    for made in (dict(batch), {**batch}, dict(batch.items()), batch.copy(), batch | {}, {} | batch):
        assert type(made) is dict
        assert [*made] == [*batch.keys()] == ["x", "label"]
        assert all(a is b for a, b in zip(made.values(), batch.values(), strict=True))
    assert "label" in batch
    assert "labels" not in batch
    assert batch.get("label") is batch.label
    assert batch.get("labels", 5) == 5
    with pytest.raises(KeyError, match="no field 'labels'; it has x, label"):
        batch["labels"]


def test_keys_are_the_fields_own_names_and_attributes_stay_fields():
    fields = {"a/b": np.arange(2), "class": np.arange(2), "values": np.ones(2), "to": np.zeros(2)}
    batch = first(stoker.from_dataset([{k: v[i] for k, v in fields.items()} for i in (0, 1)]))
    assert list(dict(batch)) == list(fields)
    assert batch["a/b"] is batch.a_b
    assert (batch.values, batch.to) == (1, 0)


def test_a_change_is_refused_with_the_remedy():
    batch = first()
    for change in (lambda: batch.pop("x"), lambda: batch.update(x=1)):
        with pytest.raises(TypeError, match="as_dict=True"):
            change()
    with pytest.raises(TypeError, match="as_dict=True"):
        batch["x"] = 0
    plain = first(as_dict=True)
    assert type(plain) is dict
    assert plain.pop("label").tolist() == [0, 1, 2]


def test_pytorch_takes_it_for_a_named_tuple(monkeypatch):
    torch = pytest.importorskip("torch")
    from torch.utils._pytree import tree_map
    from torch.utils.data._utils.pin_memory import pin_memory

    nested = PIPE.select(inputs={"x": "x", "path": "path"}, targets="label")
    batch = first(nested, "torch")
    moved = batch.to("meta", non_blocking=True)
    assert moved["inputs"]["x"].is_meta
    assert moved.targets.is_meta
    assert moved.inputs["path"] == batch.inputs["path"]
    assert not batch.inputs["x"].is_meta
    with pytest.raises(TypeError, match="takes a device"):
        batch.to(torch.float16)

    batch = first(PIPE, "torch")
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor, *device: -tensor)  # needs a GPU
    for negated in (pin_memory(batch), tree_map(torch.neg, batch)):
        assert negated["label"].tolist() == [0, -1, -2]
    assert torch.utils.data.default_collate([batch, batch])["x"].shape == (2, 3, 2)


def test_jax_takes_it_for_a_pytree():
    jax = pytest.importorskip("jax")
    batch = first(PIPE, "jax")
    doubled = jax.jit(lambda b: jax.tree.map(lambda leaf: leaf + b["label"][1], b))(batch)
    assert type(doubled) is type(batch)
    assert doubled["label"].tolist() == [1, 2, 3]


@pytest.mark.slow
def test_lightning_accelerate_and_the_compiler_take_it():
    torch = pytest.importorskip("torch")
    utils = pytest.importorskip("accelerate.utils")
    lightning = pytest.importorskip("lightning.fabric.utilities")
    batch = first(PIPE, "torch")
    for move in (utils.send_to_device, lightning.move_data_to_device):
        moved = move(batch, torch.device("meta"))
        assert type(moved) is type(batch)
        assert moved["x"].is_meta
    assert utils.concatenate([batch, batch])["label"].tolist() == [0, 1, 2] * 2
    step = torch.compile(lambda b: b["x"].sum() + b[1].sum() + b.label.sum(), backend="eager")
    assert step(batch) == 21

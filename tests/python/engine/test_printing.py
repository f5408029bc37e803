import numpy as np
import pytest

import stoker
from stoker import ops


def test_a_pipeline_prints_as_the_python_that_makes_it(folder):
    pipe = (
        stoker.image_folder(folder, color="gray")
        .shuffle(seed=3)
        .take(9)
        .map(ops.OneOf([ops.Resize(8), ops.Invert(p=0.5)]))
        .select("image", "index")
        .batch(4, drop_last=True)
    )
    assert repr(pipe).splitlines() == [
        f"image_folder({str(folder)!r}, color='gray')",
        "  .shuffle(seed=3)",
        "  .take(9)",
        "  .map(OneOf(ops=[Resize(size=8), Invert(p=0.5)]))",
        "  .select('image', 'index')",
        "  .batch(4, drop_last=True)",
    ]
    assert eval(f"({pipe!r})", vars(stoker) | vars(ops)) == pipe


def test_joined_pipelines_print_their_parts(folder):
    part = stoker.image_folder(folder)
    pipe = stoker.mix(stoker.concat(part, part.take(2)), part.shuffle(1), weights=[3, 1]).batch(2)
    assert eval(f"({pipe!r})", vars(stoker).copy()) == pipe


def test_no_secret_is_printed_at_any_depth(folder):
    part = stoker.image_folder(folder, storage_options={"key": "hush", "more": {"token": "hush"}})
    for pipe in (part, stoker.concat(part, part), stoker.mix(stoker.concat(part), part)):
        assert "hush" not in pipe.to_json()
        assert "hush" not in repr(pipe)
        assert "storage_options={'key': '...', 'more': '...'}" in repr(pipe)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://me:hush@127.0.0.1/a.tar", "https://me:...@127.0.0.1/a.tar"),
        ("https://127.0.0.1/a.tar?signature=hush", "https://127.0.0.1/a.tar?..."),
        ("http://127.0.0.1:80/train-0?.tar", "http://127.0.0.1:80/train-0?.tar"),
    ],
)
def test_an_address_keeps_its_password_and_signature(text, shown):
    pipe = stoker.arrays(x=np.zeros(2), label=np.zeros(2, int), classes=[text])
    assert repr([shown]) in repr(pipe)

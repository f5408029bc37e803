"""What the doctor reads from the script's source: the call in progress, and the flow of data."""

import dis
import sys

import pytest

from stoker.doctor.assemble.flow import lines_without_gradients, trace_flow
from stoker.doctor.assemble.frames import build_frame
from stoker.doctor.assemble.options import find_options
from stoker.doctor.probe.frames import rewound
from stoker.doctor.probe.origins import origin

LOOP = """
model = build()
for epoch in range(9):
    order = shuffled(data)  # input
    for start in range(0, 90, 9):  # input
        rows = []  # input
        rows.append(data[order[start]])  # input
        x, y = augment(rows)  # input
        picture = draw(x)
        gradients = differentiate(model, x, y)  # trains
        model = descend(model, gradients)  # update
        log(picture, gradients)
    with torch.no_grad():
        for x, y in held_out():
            score = measure(model, x, y)
    data = reload()  # input
"""
PREFETCHING = """
def train():
    x = cut()
    while True:
        for _ in range(4):
            loss = model(x)  # trains
            x = cut()  # input
            loss.backward()  # trains
        loss = estimate()
"""


def marked(source, word):
    return {n for n, line in enumerate(source.splitlines(), start=1) if line.endswith(f"# {word}")}


@pytest.mark.parametrize("source", [LOOP, PREFETCHING], ids=["epochs", "prefetching"])
def test_a_line_is_input_if_its_result_reaches_the_model(tmp_path, source):
    (tmp_path / "train.py").write_text(source)
    training = marked(source, "trains")
    flow = trace_flow(str(tmp_path / "train.py"), training, ())
    assert flow.inputs - training == marked(source, "input")
    assert flow.updates == marked(source, "update")


def test_a_block_without_gradients_is_found(tmp_path):
    (tmp_path / "train.py").write_text(LOOP)
    assert lines_without_gradients(str(tmp_path / "train.py")) == {13, 14, 15}


@pytest.mark.parametrize("text", [None, "def broken(:\n", "\0"])
def test_a_source_that_is_gone_or_changed_gives_no_lines(tmp_path, text):
    path = tmp_path / "train.py"
    if text:
        path.write_text(text)
    assert trace_flow(str(path), {1}, ()) == (set(), set())
    assert build_frame("", "train.py", str(path), "f", 1, (1, 0, 5)).where == "train.py:1"


@pytest.mark.parametrize(
    ("running", "call"),
    [
        ("tf.convert_to_tensor(rows, name='é hunter2')", "tf.convert_to_tensor"),
        ("load('hunter2')", "load"),
        ("self.pixels[order]", "self.pixels[...]"),
        ("a + b", ""),
    ],
)
def test_a_frame_names_the_call_in_progress_and_keeps_no_other_text(tmp_path, running, call):
    before = "é = other(1), "
    (tmp_path / "train.py").write_text(f"{before}{running}\n", encoding="utf-8")
    span = 1, len(before.encode()), len((before + running).encode())
    frame = build_frame("", "train.py", str(tmp_path / "train.py"), "f", 1, span)
    assert frame.call == call
    assert "hunter2" not in repr(frame)
    assert "other" not in frame.calls


@pytest.mark.skipif(sys.version_info < (3, 11), reason="older ones switch after any instruction")
def test_a_late_sample_at_a_functions_entry_goes_to_the_operator_before_it():
    def model():
        return sys._getframe(1).f_lasti

    def loop(names):
        is_known = "a" in names
        return model(), is_known

    def offset(function, name):
        return next(i.offset for i in dis.get_instructions(function) if i.opname == name)

    caller = loop.__code__, loop([])[0]
    entering = [(model.__code__, offset(model, "RESUME")), caller]
    assert rewound(entering) == [(loop.__code__, offset(loop, "CONTAINS_OP"))]
    working = [(model.__code__, offset(model, "CALL")), caller]
    assert rewound(working) == working


OPTIONS = """
parser.add_argument("-j", "--workers", type=int)
parser.add_argument("--log-every", dest="often")
_SAVE_EVERY = flags.DEFINE_integer("save_every", 5, "")
loader = DataLoader(data, batch_size=size, num_workers=args.workers)
for step, x in enumerate(loader):
    if step % args.often == 0:
        log()
        if step % _SAVE_EVERY.value == 0:
            save()
    if step and not step % eval_interval:
        evaluate()
    if step % config["draw"] == 0:
        draw()
    if (step + 1) % 10 == 0:
        sample()
    else:
        rest()
"""


def test_the_scripts_own_options_are_found(tmp_path):
    (path := tmp_path / "train.py").write_text(OPTIONS)
    lines = {f"train.py:{number}" for number in (8, 10, 12, 14, 16, 18)}
    assert find_options({"train.py": str(path)}, lines, ["--eval_interval=5"]) == {
        "num_workers": "--workers",
        "train.py:8": "--log-every",
        "train.py:10": "--save_every",
        "train.py:12": "--eval_interval",
        "train.py:14": "`draw` at train.py:13",
        "train.py:16": "the interval at train.py:15",
    }


def test_a_library_is_known_outside_site_packages(tmp_path):
    for package in ("transformers", "einops", "mine", "mine/keras"):
        (tmp_path / package).mkdir()
        (tmp_path / package / "__init__.py").touch()
    (tmp_path / "einops-0.8.dist-info").mkdir()
    files = ("transformers/models/bert.py", "einops/a.py", "mine/keras/b.py", "train.py")
    assert [origin(str(tmp_path / file)) for file in files] == [
        ("transformers", "transformers/models/bert.py"),
        ("einops", "einops/a.py"),
        ("", "b.py"),
        ("", "train.py"),
    ]

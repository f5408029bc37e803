import dataclasses
import json

import pytest
from doctor.doctor_runs import augmenting, made_rank, made_run, recorded
from typer.testing import CliRunner

import stoker
from stoker._cli import build_app
from stoker.doctor import storage
from stoker.doctor.comparison import compare, render
from stoker.doctor.report import Report


@pytest.fixture
def saved(tmp_path):
    def save(run, name="run.json"):
        Report(run).save(json=tmp_path / name)
        return tmp_path / name

    return save


def test_a_change_of_interpolation_is_traced_to_the_warp():
    comparison = compare(recorded("keras_affine_order0"), recorded("keras_affine"))
    assert comparison.verdict == "slower"
    assert comparison.cause.startswith("apply_affine_transform()")
    assert "dataset.image_data_generator.interpolation_order: 0 -> 1" in comparison.changed


def test_versions_settings_and_hardware_stand_beside_the_slowdown():
    before = made_run(augmenting(step=0.3, wait=0.14), versions={"PIL": "9", "numpy": "2"})
    after = made_run(augmenting(), cpus=8, versions={"PIL": "10", "numpy": "2"}, settings={"a": 1})
    comparison = compare(before, after)
    assert set(comparison.changed) == {"PIL: 9 -> 10", "cores: 16 -> 8", "a: none -> 1"}
    assert render(comparison).splitlines()[:2] == [
        "Slower: a step went from 300 ms to 412 ms (+37%; noise is about 3%).",
        "Cause: augment() at train.py:31: 468 ms -> 643 ms.",
    ]
    assert compare(after, before).verdict == "faster"


@pytest.mark.parametrize(("jitter", "verdict"), [(0.0, "slower"), (0.03, "same")])
def test_the_same_difference_is_noise_between_unsteady_runs(jitter, verdict):
    runs = (made_run(made_rank(step, jitter=jitter)) for step in (0.1, 0.115))
    assert compare(*runs).verdict == verdict


def test_a_few_disturbed_steps_do_not_hide_a_change():
    slower = made_rank(0.12)
    steps = (*(dataclasses.replace(s, seconds=0.4) for s in slower.steps[:5]), *slower.steps[5:])
    disturbed = made_run(dataclasses.replace(slower, steps=steps))
    assert compare(made_run(made_rank(0.1)), disturbed).verdict == "slower"
    assert compare(made_run(made_rank(0.12)), disturbed).verdict == "same"


def test_a_busier_machine_is_not_a_regression():
    crowded = made_run(made_rank(0.2), cpus=2, reading={"own": 0.5, "others": 1.5, "queueing": 0.5})
    comparison = compare(made_run(made_rank(0.1), cpus=2), crowded)
    assert comparison.verdict == "same"
    assert "Other processes" in comparison.notes[0]


def test_a_larger_batch_is_compared_for_each_example():
    runs = (made_run(made_rank(step, batch_size=size)) for step, size in ((0.1, 8), (0.2, 32)))
    assert compare(*runs).change == pytest.approx(-0.5)


@pytest.mark.parametrize(
    ("step", "jitter", "status"),
    [(0.115, 0.0, 1), (0.105, 0.0, 0), (0.05, 0.0, 0), (0.115, 0.03, 0)],
)
def test_the_gate(saved, step, jitter, status):
    files = [str(saved(made_run(made_rank(s, jitter=jitter)), f"{s}.json")) for s in (0.1, step)]
    result = CliRunner().invoke(build_app(), ["compare", *files, "--fail-above", "10", "--json"])
    assert result.exit_code == status
    assert json.JSONDecoder().raw_decode(result.stdout)[0]["after"] == pytest.approx(step)


def test_a_run_without_steps_is_refused_by_name():
    with pytest.raises(stoker.ArgumentError, match=r"empty\.json: the run has too few steps"):
        compare(made_run(made_rank()), made_run(), ("full.json", "empty.json"))


def test_a_record_comes_back_as_it_was_saved(saved):
    run = dataclasses.replace(
        recorded("torch_small_lstms"), settings={"a": True, "b": 2, "c": None}
    )
    assert storage.load(saved(run)) == run


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_record_opens_after_an_editor_or_a_newer_stoker_has_written_it(saved, encoding):
    run = recorded("torch_healthy")
    path = saved(run)
    document = json.loads(path.read_text())
    document["run"]["added_later"] = [1]
    path.write_text(json.dumps(document, indent=2).replace("\n", "\r\n"), encoding=encoding)
    assert storage.load(path) == run


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:500], "not valid JSON"),
        (lambda text: "[" * 100_000, "not valid JSON"),
        (lambda text: "[1]", "not a file written by"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "Upgrade stoker"),
        (lambda text: text.replace('"cpus":16', '"cpus":"x"'), r"run\.machine\.cpus cannot be"),
        (lambda text: text.replace('"cpus":16', '"cpus":NaN'), r"run\.machine\.cpus cannot be"),
        (lambda text: text.replace('"start":1.0,', ""), r"steps\[0\] lacks a field"),
        (lambda text: text.replace('"stack":[0', '"stack":[99'), "frame that is not listed"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(saved, damage, message):
    path = saved(made_run(made_rank()))
    path.write_text(damage(path.read_text()))
    with pytest.raises(stoker.DecodeError, match=rf"run\.json: .*{message}"):
        storage.load(path)

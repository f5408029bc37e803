import pytest
from launching import SAMPLES, global_batches, read_lines, torchrun

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("framework", ["torch", "lightning"])
def test_two_ranks_are_killed_and_four_resume(framework, tmp_path):
    pytest.importorskip(framework)
    script, log = f"train_with_{framework}.py", tmp_path / "steps.jsonl"
    killed = torchrun(2, script, tmp_path, "3")
    assert "SIGKILL" in killed.stderr
    assert len(read_lines(log)) == 3

    resumed = torchrun(4, script, tmp_path, "-1")
    assert resumed.returncode == 0, resumed.stderr
    steps = read_lines(log)
    assert steps == global_batches(8, epochs=2)
    for epoch in (steps[:7], steps[7:]):
        assert sorted(index for rows in epoch for index, _ in rows) == list(range(SAMPLES))


@pytest.mark.parametrize(
    ("when", "options"),
    [
        ({"every_n_train_steps": 1}, {}),
        ({"save_on_train_epoch_end": True}, {}),
        ({"save_on_train_epoch_end": False}, {}),
        ({"save_on_train_epoch_end": False}, {"val_check_interval": 3}),
        ({"save_on_train_epoch_end": True}, {"limit_train_batches": 4}),
        ({"save_on_train_epoch_end": True}, {"reload_dataloaders_every_n_epochs": 1}),
    ],
    ids=str,
)
def test_lightning_resumes_from_each_of_its_checkpoints(when, options, tmp_path):
    pytest.importorskip("lightning")
    from train_with_lightning import Model, fit

    fit(Model(tmp_path / "whole"), tmp_path, None, when, epochs=3, **options)
    steps = options.get("limit_train_batches", 7)
    expected = [rows for i, rows in enumerate(global_batches(8, epochs=3)) if i % 7 < steps]
    assert read_lines(tmp_path / "whole") == expected

    checkpoints = sorted(tmp_path.glob("*.ckpt"))
    assert len(checkpoints) >= 3
    wrong = []
    for checkpoint in checkpoints[:-1]:
        log = checkpoint.with_suffix(".jsonl")
        fit(Model(log), tmp_path / checkpoint.stem, checkpoint, when, epochs=3, **options)
        if read_lines(log) != expected[int(checkpoint.stem[-3:]) :]:
            wrong.append((checkpoint.stem, [expected.index(rows) for rows in read_lines(log)]))
    assert not wrong

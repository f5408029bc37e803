"""How often the report says that something comes. Nothing here is timed."""

import dataclasses

import pytest
from doctor.doctor_runs import FETCH, MODULE, made_rank, made_run, own

from stoker.doctor.record import Frame, Sample
from stoker.doctor.report import Report
from stoker.doctor.verdict import diagnose
from stoker.doctor.verdict.blame import label
from stoker.doctor.verdict.periods import period

EVALUATION = (own("<module>", 20), own("score", 30), MODULE)


def changed(rank, changes, *samples):
    """`changes` has the new fields of some steps. A sample is a stack and the fields of its sum."""
    steps = [
        dataclasses.replace(step, is_warm_up=index < 8, **changes.get(index, {}))
        for index, step in enumerate(rank.steps)
    ]
    frames = tuple(dict.fromkeys([*rank.frames, *(f for stack, _ in samples for f in stack)]))
    added = [Sample(stack=tuple(map(frames.index, s)), count=50, **more) for s, more in samples]
    return dataclasses.replace(
        rank, steps=tuple(steps), frames=frames, samples=(*rank.samples, *added)
    )


def paused(stack, seconds, **fields):
    return stack, {"role": "loop", "period": "pause", "seconds": seconds, **fields}


def text(rank, **fields):
    return " ".join(str(Report(made_run(rank, **fields))).split())


@pytest.mark.parametrize(
    ("places", "count", "steps"),
    [
        ([200], 400, 200),
        ([0, 16, 32, 48], 64, 16),
        ([10, 20, 25, 35, 45], 50, 10),
        ([3, 6, 12, 15, 24, 30], 32, 3),
        ([12], 400, 400),
        ([0], 400, 400),
        ([], 400, 400),
    ],
)
def test_period(places, count, steps):
    assert period(places, count) == steps


def test_one_pause_between_two_epochs_comes_once_an_epoch():
    changes = {200: {"pause_before": 20.0, "opens_epoch": True}}
    rank = changed(made_rank(count=400), changes, paused(EVALUATION, 20.0, state="no_gradients"))
    assert text(rank).count("20.0 s once every 200 steps") == 2
    assert diagnose(made_run(rank)).step_seconds == pytest.approx(0.2)


def test_a_pause_that_never_comes_again_is_not_given_a_period():
    rank = changed(made_rank(count=400), {12: {"pause_before": 2.0}}, paused((own("f"),), 2.0))
    assert "2.0 s once in 400 steps" in text(rank)


def test_epochs_that_end_at_once_do_not_shorten_the_period_of_evaluation():
    changes = {index: {"opens_epoch": True} for index in range(0, 400, 7)}
    changes |= {index: {"pause_before": 5.0} for index in range(50, 400, 50)}
    rank = changed(made_rank(count=400), changes, paused(EVALUATION, 35.0, state="no_gradients"))
    report = text(rank)
    assert report.count("once every 50 steps") == report.count("once every") == 2


def test_every_figure_agrees_on_the_length_of_an_epoch():
    slow = {"seconds": 7.0, "fetch": 6.9, "wait": 6.9, "is_stall": True, "opens_epoch": True}
    changes = {index: {**slow, "pause_before": 0.5} for index in (0, 16, 32, 48)}
    rank = changed(made_rank(wait=0.001, count=64, workers=2), changes, paused((own("f"),), 1.5))
    assert "an epoch has only 16 steps" in text(rank)
    assert "500 ms once every 16 steps" in text(rank)


def test_slow_steps_in_a_row_are_one_stall():
    slow = {"seconds": 1.1, "fetch": 1.0, "wait": 1.0, "is_stall": True}
    changes = {index + more: slow for index in (15, 31, 47) for more in (0, 1)}
    stalled = {"role": "fetch", "period": "steps", "seconds": 6.0, "in_stall": True}
    rank = changed(made_rank(count=60), changes, ((FETCH, own("download")), stalled))
    assert "The wait comes in stalls: 2.0 s once every 16 steps." in text(rank)


def test_the_scripts_own_interval_is_the_advice():
    changes = {index: {"pause_before": 2.0} for index in range(10, 60, 10)}
    rank = changed(made_rank(count=60), changes, paused(EVALUATION, 10.0, state="no_gradients"))
    rank = dataclasses.replace(rank, options={"train.py:20": "--eval_interval"})
    assert "Try: make --eval_interval far larger, to evaluate less often." in text(rank)


def test_the_doctors_experiments_are_no_part_of_the_scripts_run():
    ending = {"role": "loop", "period": "end", "seconds": 10.0, "state": "no_gradients"}
    rank = dataclasses.replace(changed(made_rank(), {}, (EVALUATION, ending)), tail=10.0)
    run = dataclasses.replace(made_run(rank), seconds=60.0)
    assert diagnose(run).headline.endswith("takes 10.0 s of the run's 15.0 s.")


def test_the_wait_for_tf_data_after_the_last_step_is_named():
    ending = {"role": "loop", "period": "end", "seconds": 3.0}
    rank = changed(made_rank(), {}, ((own("train", 59),), ending))
    rank = dataclasses.replace(rank, tail=3.0, framework="tensorflow")
    assert "After the last step: 3.0 s (closing the tf.data iterator 3.0 s)" in text(rank)


def test_keras_is_named_as_its_users_know_it():
    evaluate = Frame("keras", "keras/src/backend/jax/trainer.py", "JAXTrainer.evaluate", 9)
    assert label(evaluate) == "Model.evaluate() (keras)"

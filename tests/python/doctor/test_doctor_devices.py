"""Steps on an asynchronous device, from the timer's events to the record. The GPU is a stand-in."""

from types import SimpleNamespace

import pytest

from stoker.doctor.assemble.journals import Process, read_journals
from stoker.doctor.assemble.steps import build_steps
from stoker.doctor.probe.devices import CudaTimer
from stoker.doctor.probe.journal import Journal


class Stream:
    """Work queues up, and an event passes when the work before it is done."""

    def __init__(self):
        self.host = self.free_at = 0.0
        stream = self

        class Event:
            def __init__(self, enable_timing):
                pass

            def record(self, _stream):
                self.time = max(stream.host, stream.free_at)

            def query(self):
                return self.time <= stream.host

            def synchronize(self):
                stream.host = max(stream.host, self.time)

            def elapsed_time(self, other):
                return (other.time - self.time) * 1e3

        self.cuda = SimpleNamespace(Event=Event, current_stream=lambda device: None)


@pytest.mark.parametrize(("fetch", "step", "wait"), [(0.06, 0.1, 0.0), (0.25, 0.26, 0.16)])
def test_a_fetch_counts_as_a_wait_only_while_the_device_is_idle(tmp_path, fetch, step, wait):
    journal, stream = Journal(str(tmp_path)), Stream()
    journal.add("process", (2, 1))
    timer = CudaTimer(journal, stream, "cuda")
    for number in range(20):
        start = stream.host
        stream.host += fetch
        timer.batch_arrived()
        stream.free_at = max(stream.host, stream.free_at) + 0.1
        stream.host += 0.01  # launching
        journal.add("step", (start, stream.host, fetch, 0.0, 0.0, 0.0, ""))
        timer.step_ended(number)
        assert stream.host == pytest.approx(start + fetch + 0.01), "the host was made to wait"
    timer.finish()
    journal.flush()
    steps = build_steps(read_journals(tmp_path)[0], 0.0, 0)[1:]
    assert [item.seconds for item in steps] == pytest.approx([step] * 19)
    assert [item.wait for item in steps] == pytest.approx([wait] * 19, abs=1e-9)


@pytest.mark.parametrize(("new_shapes", "set_apart"), [({19}, [19, 20]), ({12, 19, 25}, [])])
def test_compiling_once_for_a_short_last_batch_is_warm_up(new_shapes, set_apart):
    process = Process()
    process.topics["step"] = [(i, i + 1, 0, 0, 0, 0, "s" * (i in new_shapes)) for i in range(40)]
    steps = build_steps(process, 0.0, 0)
    assert [i for i in range(8, 40) if steps[i].is_warm_up] == set_apart

"""Merging the records of several machines."""

import dataclasses
import json
import os
import socket
import subprocess
import sys

import pytest
from doctor.doctor_runs import augmenting, made_rank, made_run

import stoker
from stoker.doctor import storage
from stoker.doctor.merging import merge
from stoker.doctor.probe.placement import placement
from stoker.doctor.report import Report
from stoker.doctor.shared_folder import SharedFolder, merge_records

DOCTOR = [sys.executable, "-m", "stoker", "doctor"]
NOON = "2026-01-01T12:00:00+00:00"


def node(number, *, slow=False, size=3, job="7", date=NOON, **fields):
    """One rank's record. A rank that is not slow waits for the others in its backward pass."""
    place = {"number": number, "host": f"gpu-{number}", "job": job, "world_size": size}
    rank = augmenting(**place) if slow else made_rank(0.412, backward=0.33, **place)
    return made_run(rank, date=date, **fields)


def flat(report):
    return " ".join(str(report).split())


def save(folder, **runs):
    for name, run in runs.items():
        Report(run).save(json=folder / f"{name}.json")


def test_the_slow_node_is_named_with_its_cause_its_machine_and_what_differs(tmp_path):
    usual, odd = ({"versions": {"torch": version}} for version in ("2.9", "2.4"))
    run = merge([node(2, **usual), node(0, **usual), node(1, slow=True, cpus=4, **odd)])
    save(tmp_path, merged=run)
    report = Report(storage.load(tmp_path / "merged.json"))
    assert flat(report).startswith("The slow node is gpu-1: the others wait for its rank 1.")
    assert "It differs in cores (4, not 16), torch (2.4, not 2.9)." in flat(report)
    assert flat(report).count("differs") == 1
    assert (report.verdict, run.machine.cpus) == ("input-bound", 4)
    assert "augment" in flat(report)


def test_nodes_that_keep_pace_are_not_blamed():
    assert flat(Report(merge([node(0), node(1), node(2)]))).startswith("None of the 3 nodes")


def test_the_records_of_one_machines_ranks_make_one_node():
    runs = [node(number, size=4, reading={"own": 1.5, "others": 2.0}) for number in range(4)]
    for number, run in enumerate(runs):
        rank = dataclasses.replace(run.ranks[0], host=f"gpu-{number // 2}")
        runs[number] = dataclasses.replace(run, ranks=(rank,))
    nodes = [(n.name, n.ranks, n.own_cores, n.other_cores) for n in merge(runs).nodes]
    assert nodes == [("gpu-0", (0, 1), 3.0, 0.5), ("gpu-1", (2, 3), 3.0, 0.5)]


def test_a_missing_record_is_reported():
    assert "There is no record of rank 1," in flat(Report(merge([node(0), node(2)])))
    assert "This covers 1 of the job's 3 ranks." in flat(Report(node(0)))


@pytest.mark.parametrize("count", [0, 2])
def test_nodes_that_failed_before_their_steps_could_be_timed_still_merge(count, tmp_path):
    runs = []
    for run in (node(0, size=2), node(1, size=2)):
        steps = [dataclasses.replace(step, is_warm_up=True) for step in run.ranks[0].steps[:count]]
        rank = dataclasses.replace(run.ranks[0], steps=tuple(steps), samples=())
        runs.append(dataclasses.replace(run, ranks=(rank,), ending="failed"))
    report = Report(merge(runs))
    report.save(html=tmp_path / "page.html")
    assert flat(report).startswith("The 2 nodes cannot be compared")


def test_two_runs_are_not_merged_as_one():
    with pytest.raises(stoker.ArgumentError, match="2 records have a rank 0"):
        merge([node(0), node(0)])


def test_only_the_latest_job_in_a_folder_is_merged(tmp_path, capsys):
    earlier = "2026-01-01T11:59:53+00:00"  # it ended a second before the latest began
    save(tmp_path, a=node(0), b=node(2), stale=node(1, slow=True, date=earlier))
    save(tmp_path, other=node(1, slow=True, job="8", date="2026-01-01T11:59:59+00:00"))
    save(tmp_path, merged=merge([node(0), node(1, slow=True), node(2)]))
    (tmp_path / "config.json").write_text("{}")
    assert [rank.number for rank in merge_records([tmp_path]).ranks] == [0, 2]
    assert "config.json" in capsys.readouterr().err
    named = merge_records([tmp_path / f"{name}.json" for name in ("a", "b", "stale")])
    assert len(named.ranks) == 3


def test_rank_0_waits_only_so_long_and_takes_no_earlier_record(tmp_path):
    save(tmp_path, stale=node(1, slow=True))
    first, last = SharedFolder(tmp_path, patience=0.1), SharedFolder(tmp_path)
    assert last.exchange(node(2)) is None
    assert [rank.number for rank in first.exchange(node(0)).ranks] == [0, 2]


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ("RANK=5 WORLD_SIZE=8 GROUP_RANK=1 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2", (5, 8, 1)),
        ("SLURM_PROCID=3 SLURM_STEP_NUM_TASKS=4 SLURM_NODEID=1 LOCAL_RANK=1", (3, 4, 1)),
        ("SLURM_PROCID=0 SLURM_NTASKS=4", (None, 1, None)),
    ],
    ids=["torchrun in srun", "srun", "batch script"],
)
def test_launchers_are_understood(monkeypatch, variables, expected):
    monkeypatch.setattr(os, "environ", dict(pair.split("=") for pair in variables.split()))
    found = placement()
    assert (found.get("number"), found["world_size"], found["node"]) == expected


DISTRIBUTED = """
import os, sys, time, torch, torch.distributed as dist

class Files(torch.utils.data.Dataset):
    def __len__(self):
        return 400
    def __getitem__(self, index):
        time.sleep(0.03 * (dist.get_rank() == 1))
        return torch.ones(8)

rank = int(os.environ.get("RANK") or os.environ["SLURM_PROCID"])
dist.init_process_group("gloo", init_method="file://" + sys.argv[1], rank=rank, world_size=2)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for batch in torch.utils.data.DataLoader(Files(), batch_size=4):
    model(batch).sum().backward()
    optimizer.step()
"""


@pytest.mark.slow
@pytest.mark.parametrize("launcher", ["torchrun", "srun"])
def test_two_nodes_give_one_report(tmp_path, launcher):
    (tmp_path / "train.py").write_text(DISTRIBUTED)
    doctors = []
    for number in range(2):
        command, environment = [sys.executable], {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
        if launcher == "torchrun":  # files stand in for its store, which would listen everywhere
            command += ["-m", "torch.distributed.run", "--nnodes=2", "--local-addr=127.0.0.1"]
            command += ["--rdzv-backend=c10d", "--rdzv-conf=store_type=file", "--rdzv-endpoint=a"]
            environment["TORCH_DISABLE_SHARE_RDZV_TCP_STORE"] = "1"
        else:
            environment |= {"SLURM_JOB_ID": "41", "SLURM_STEP_NUM_TASKS": "2"}
            environment |= {"SLURM_PROCID": str(number), "SLURM_NODEID": str(number)}
        options = ["--shared", "records", "--steps", "25", "--json", f"report-{number}.json"]
        doctors.append(
            subprocess.Popen(
                [*DOCTOR, *options, "--", *command, "train.py", tmp_path / "store"],
                cwd=tmp_path,
                env=environment,
                text=True,
                stderr=subprocess.PIPE,
            )
        )
    errors = "".join(doctor.communicate(timeout=500)[1] for doctor in doctors)
    assert [doctor.returncode for doctor in doctors] == [0, 0], errors
    verdict = f"The slow node is {socket.gethostname()} (node 1)"
    assert errors.count(verdict) == errors.count("The machine of rank 0 reports.") == 1
    (report,) = tmp_path.glob("report-*.json")
    diagnosis = json.loads(report.read_text())["diagnosis"]
    assert (diagnosis["slow_rank"], diagnosis["verdict"]) == (1, "input-bound")
    later = subprocess.run([*DOCTOR, "--merge", tmp_path / "records"], capture_output=True)
    assert verdict in later.stderr.decode()

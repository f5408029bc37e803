"""Runs the scripts beside this file in processes of their own, on loopback only."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import stoker
from stoker import ops

HERE = Path(__file__).parent
SAMPLES = 53  # a prime, so that no batch size divides it
TIMEOUT = 900


def photos():
    return (
        stoker.synthetic(SAMPLES, size=12, classes=3)
        .shuffle(seed=3)
        .map(ops.RandomResizedCrop(4), ops.HorizontalFlip())
        .select("image", "index", "valid")
    )


def rows_of(batch):
    """Each real sample's number and pixels, whatever their layout."""
    return [
        [int(index), sorted(image.flatten().tolist())]
        for image, index, valid in zip(*batch, strict=True)
        if valid
    ]


def global_batches(size, epochs):
    """What one process alone would see."""
    with photos().batch(size).loader() as loader:
        return [rows_of(batch) for _ in range(epochs) for batch in loader]


def append_line(path, value):
    with open(path, "a") as file:
        print(json.dumps(value), file=file)


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def torchrun(ranks, script, folder, *arguments):
    """The ranks meet through files, because PyTorch's TCP store listens on every interface."""
    meeting = folder / f"meeting-{ranks}"
    command = [
        *(sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"),
        *("--rdzv-backend=c10d", "--rdzv-conf=store_type=file", f"--rdzv-endpoint={meeting}"),
        *("--local-addr=127.0.0.1", HERE / script, folder, f"file://{meeting}.group", *arguments),
    ]
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    variables = {"GLOO_SOCKET_IFNAME": loopback, "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"}
    return subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, timeout=TIMEOUT
    )


def join_torch_group(address):
    import torch.distributed

    rank, world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    torch.distributed.init_process_group("gloo", address, rank=rank, world_size=world)
    return rank, world


def gather_rows(batch):
    """The global batch. It would hang if the ranks had different numbers of batches."""
    import torch.distributed

    shares = [None] * torch.distributed.get_world_size()
    torch.distributed.all_gather_object(shares, rows_of(batch))
    return [row for share in shares for row in share]

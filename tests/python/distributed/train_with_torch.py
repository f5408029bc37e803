"""Two epochs under torchrun, going on from a checkpoint. Rank 1 dies at the step given."""

import os
import signal
import sys
from pathlib import Path

import torch
from launching import append_line, gather_rows, join_torch_group, photos

folder, last_step = Path(sys.argv[1]), int(sys.argv[3])
rank, world = join_torch_group(sys.argv[2])
del os.environ["RANK"]  # leaves shard() only the process group to ask
checkpoint = folder / "checkpoint.pt"

with photos().shard().batch(8 // world).loader("torch") as loader:
    if checkpoint.exists():
        loader.load_state_dict(torch.load(checkpoint)["loader"])
    for epoch in range(loader.epoch, 2):
        loader.sampler.set_epoch(epoch)
        for step, batch in enumerate(loader):
            if (rank, step) == (1, last_step):
                os.kill(os.getpid(), signal.SIGKILL)
            rows = gather_rows(batch)
            if rank == 0:
                append_line(folder / "steps.jsonl", rows)
                torch.save({"loader": loader.state_dict()}, checkpoint)
            torch.distributed.barrier()
torch.distributed.destroy_process_group()

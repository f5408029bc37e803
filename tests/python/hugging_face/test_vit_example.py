import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).resolve().parents[3] / "examples" / "finetune_vit.py"


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_a_vision_transformer_learns_from_parquet(tmp_path, data, datasets):
    pytest.importorskip("transformers")
    photos = datasets.load_dataset("imagefolder", data_dir=str(data / "photos"))
    (tmp_path / "data").mkdir()
    for split, dataset in photos.items():
        embedded = dataset.with_format("arrow").map(
            datasets.table.embed_table_storage, batched=True
        )
        for shard in range(2):
            path = tmp_path / f"data/{split}-0000{shard}-of-00002.parquet"
            embedded.shard(2, shard).to_parquet(path)
    command = [sys.executable, EXAMPLE, tmp_path, "--size", "112", "--epochs", "2"]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    found = re.search(r"test accuracy: (.*)% before, (.*)% after", printed)
    print(found[0])
    assert float(found[1]) < 40  # There are eight classes.
    assert float(found[2]) > 80

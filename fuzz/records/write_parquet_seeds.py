"""Writes small Parquet files in each encoding into the folder parquet of the given one."""

import itertools
import random
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

folder = Path(sys.argv[1], "parquet")
folder.mkdir(parents=True, exist_ok=True)
rng = random.Random(0)
choices = itertools.product(["none", "snappy"], ["1.0", "2.0"], [False, True], [False, True])
for number, (compression, version, has_dictionary, has_index) in enumerate(choices):
    values = [rng.choice([None, b"", b"ab" * 20, rng.randbytes(30)]) for _ in range(20)]
    if compression == "snappy" and has_index:  # so that a page has two blocks
        values[3] = rng.randbytes(60) * 1200
    pq.write_table(
        pa.table({"value": pa.array(values, pa.binary())}),
        folder / f"{number}.parquet",
        compression=compression,
        data_page_version=version,
        use_dictionary=has_dictionary,
        write_page_index=has_index,
        write_statistics=number % 3 == 0,
        data_page_size=1,
        write_batch_size=6,
        store_schema=False,
    )

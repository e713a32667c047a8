"""The cost of `recgraph train --model paths --refit` on generated data, and on ten times as much.

    python benchmarks/scale.py

Each user draws half of their items from the whole catalogue and half from one of many tastes, both by a power law. It
needs pyarrow and about 8 GiB of memory.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import RECGRAPH, report

TASTE_SIZE = 300


def write(path: Path, users: int, items: int, rows: int) -> None:
    draw = np.random.default_rng(0)
    user = (users * draw.random(rows, np.float32) ** 1.5).astype(np.int32)
    place = draw.random(rows, np.float32) ** 2
    in_taste = user % (items // TASTE_SIZE) + (place * TASTE_SIZE).astype(np.int32) * (items // TASTE_SIZE)
    item = np.where(draw.random(rows, np.float32) < 0.5, in_taste, (place * items).astype(np.int32))
    pd.DataFrame({"user": user, "item": item}).to_parquet(path)


def main() -> None:
    if len(sys.argv) > 1:
        return write(Path(sys.argv[1]), *map(int, sys.argv[2:]))
    for times in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            data, sizes = Path(folder, "pairs.parquet"), [100_000 * times, 30_000 * times, 4_500_000 * times]
            # Another process writes the data, so that its memory is not counted as recgraph's.
            subprocess.run([sys.executable, __file__, data, *map(str, sizes)], check=True)
            command = [RECGRAPH, "train", str(data), "--model=paths", "--refit", "--out", f"{folder}/run"]
            _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
            report(times=times, status=status, cpu_s=usage.ru_utime + usage.ru_stime, gib=usage.ru_maxrss / 2**20)


if __name__ == "__main__":
    main()

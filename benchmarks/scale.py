"""The cost of `recgraph train` on generated data, and on ten times as much.

    python benchmarks/scale.py          # paths, with a refit
    python benchmarks/scale.py cgcl     # one epoch of a contrastive model, in about 20 steps

Each user draws half of their items from the whole catalogue and half from one of many tastes, both by a power law. It
needs pyarrow and about 12 GiB of memory.
"""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import RECGRAPH, report

TASTE_SIZE = 300


def pairs(users: int, items: int, rows: int) -> Any:
    draw = np.random.default_rng(0)
    user = (users * draw.random(rows, np.float32) ** 1.5).astype(np.int32)
    place = draw.random(rows, np.float32) ** 2
    in_taste = user % (items // TASTE_SIZE) + (place * TASTE_SIZE).astype(np.int32) * (items // TASTE_SIZE)
    item = np.where(draw.random(rows, np.float32) < 0.5, in_taste, (place * items).astype(np.int32))
    return pd.DataFrame({"user": user, "item": item})


def write(path: Path, users: int, items: int, rows: int) -> None:
    pairs(users, items, rows).to_parquet(path)


def flags(model: str, rows: int) -> list[str]:
    if model == "paths":
        return ["--model=paths", "--refit"]
    settings = ["dim=64", f"batch={rows // 24}", "negatives=256"]
    return [f"--model={model}", "--epochs=1", "--validation=0", "--no-refit", *(f"--set={it}" for it in settings)]


def main() -> None:
    model = sys.argv[1] if len(sys.argv) > 1 else "paths"
    for times in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            data, sizes = Path(folder, "pairs.parquet"), [100_000 * times, 30_000 * times, 4_500_000 * times]
            # Another process writes the data, so that its memory is not counted as recgraph's.
            writer = multiprocessing.Process(target=write, args=(data, *sizes))
            writer.start()
            writer.join()
            command = [RECGRAPH, "train", str(data), *flags(model, sizes[2]), "--json", "--out", f"{folder}/run"]
            with Path(folder, "events").open("w+") as events:
                _, status, usage = os.wait4(subprocess.Popen(command, stdout=events).pid, 0)
                events.seek(0)
                epoch_s = [event["train_s"] for event in map(json.loads, events) if "train_s" in event]
            cpu_s, gib = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20
            report(times=times, status=status, cpu_s=cpu_s, epoch_s=epoch_s, gib=gib)


if __name__ == "__main__":
    main()

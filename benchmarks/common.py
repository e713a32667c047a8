"""What the benchmarks against implicit's ALS share: running recgraph, and reading a run's split."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import scipy.sparse
from implicit.cpu.als import AlternatingLeastSquares
from safetensors.numpy import load_file
from threadpoolctl import threadpool_limits

RECGRAPH = os.environ.get("RECGRAPH", str(Path(__file__).parents[1] / "target" / "release" / "recgraph"))
T = TypeVar("T")


def timed(work: Callable[[], T]) -> tuple[T, float]:
    """The result, and the seconds on the wall clock."""
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def recgraph(*arguments: Any) -> str:
    """The standard output of a command that must succeed."""
    done = subprocess.run([RECGRAPH, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return done.stdout


def result(*arguments: Any) -> Any:
    """The last JSON line of a command."""
    return json.loads(recgraph(*arguments, "--json").splitlines()[-1])


def report(**figures: Any) -> None:
    print(json.dumps({key: round(it, 4) if isinstance(it, float) else it for key, it in figures.items()}), flush=True)


class Split:
    """A run's ids, and its training and validation pairs as sparse matrices."""

    def __init__(self, run: Path) -> None:
        names, arrays = json.loads((run / "names.json").read_bytes()), load_file(run / "pairs.safetensors")
        self.users, self.items = names["users"], names["items"]

        def matrix(part: str) -> Any:
            columns, offsets = (arrays[f"{part}.{kind}"].ravel().astype(np.int32) for kind in ("items", "offsets"))
            values = np.ones(len(columns), np.float32)
            return scipy.sparse.csr_matrix((values, columns, offsets), shape=(len(self.users), len(self.items)))

        self.train, self.validation = matrix("train"), matrix("validation")
        self.known = self.train + self.validation


def fit_als(pairs: Any, **settings: Any) -> Any:
    """implicit's ALS on every core. Its manual asks for one BLAS thread while it fits."""
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(**settings, random_state=0)
        model.fit(pairs, show_progress=False)
    return model

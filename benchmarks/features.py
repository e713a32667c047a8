"""The time of every feature through every interface, on a small and a large generated shop.

    python benchmarks/features.py [small] [large]

The orders have dates, and the catalogue has titles, brands and prices. It needs the package, built in release mode,
and pandas, Polars, SciPy and pyarrow.
"""

import http.client
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import recgraph
import scipy.sparse
from common import RECGRAPH, report, timed
from scale import pairs

SIZES = {"small": (2_000, 1_200, 50_000), "large": (150_000, 45_000, 3_000_000)}
# After one use that fills the caches, a feature is repeated until it has taken this long. Its median counts.
ENOUGH_S = 1.0
USER, ITEM, HISTORY, WHERE = "77", "5", "1,2,3", "brand=b7"
ONE_EPOCH = {"model": "lightgcn", "epochs": 1, "dim": 64, "batch": 262_144}

Features = Iterator[tuple[str, Callable[[], Any]]]


def write_shop(folder: Path, users: int, items: int, rows: int) -> None:
    orders, draw, ids = pairs(users, items, rows), np.random.default_rng(1), np.arange(items)
    orders["date"] = np.datetime64("2024-01-01") + np.sort(draw.integers(0, 365, rows)).astype("timedelta64[D]")
    is_last_day = orders["date"] == orders["date"].max()
    orders[~is_last_day].to_csv(folder / "orders.csv", index=False)
    orders[is_last_day].to_csv(folder / "today.csv", index=False)
    titles = [f"word{first} word{second}" for first, second in draw.integers(0, 2000, (items, 2))]
    catalogue = {"item": ids, "title": titles, "brand": [f"b{it % 150}" for it in ids], "price": 1 + ids % 97 / 4}
    pd.DataFrame(catalogue).to_csv(folder / "items.csv", index=False)


def on_a_copy(folder: Path, change: Callable[[Path], Any]) -> None:
    """The copy's time is counted too, so that each repeat can start from the same run."""
    change(shutil.copytree(folder / "run", folder / "copy"))
    shutil.rmtree(folder / "copy")


def command_line(folder: Path) -> Features:
    def run(line: str) -> None:
        quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        subprocess.run([RECGRAPH, *line.split()], cwd=folder, check=True, **quiet)

    data = "orders.csv --items items.csv"
    settings = " ".join(f"--set={key}={value}" for key, value in ONE_EPOCH.items() if key != "model")
    lines = {
        "inspect": f"inspect {data}",
        "train paths": f"train {data} --model paths --out run --overwrite",
        "train an epoch": f"train {data} --model lightgcn {settings} --no-refit --out learned --overwrite",
        "recommend": f"recommend run --user {USER}",
        "history": f"recommend run --history {HISTORY}",
        "where": f"recommend run --user {USER} --where {WHERE}",
        "diversity": f"recommend run --user {USER} --diversity 0.3",
        "similar": f"similar run --item {ITEM}",
        "explain": f"explain run --user {USER} --item {ITEM}",
        "recommend all": "recommend run --all --format csv",
        "similar all": "similar run --all --format csv",
        "evaluate": "evaluate run -k 10",
        "compare": "compare run learned",
        "export": "export run --out vectors --overwrite",
    }
    yield from ((name, partial(run, line)) for name, line in lines.items())
    yield "update", partial(on_a_copy, folder, lambda copy: run(f"update {copy} today.csv"))


def python(folder: Path) -> Features:
    orders, items = pd.read_csv(folder / "orders.csv", parse_dates=["date"]), pd.read_csv(folder / "items.csv")
    in_polars = pl.read_csv(folder / "orders.csv", try_parse_dates=True), pl.read_csv(folder / "items.csv")
    matrix = scipy.sparse.csr_matrix((np.ones(len(orders)), (orders["user"], orders["item"])))
    train = partial(recgraph.train, progress=False)
    yield "train paths, pandas", lambda: train(orders, items=items, model="paths")
    yield "train paths, Polars", lambda: train(in_polars[0], items=in_polars[1], model="paths")
    yield "train paths, sparse", lambda: train(matrix, items=items, model="paths")
    yield "train an epoch", lambda: train(orders, items=items, refit=False, **ONE_EPOCH)  # type: ignore[arg-type]
    yield "open", lambda: recgraph.load(folder / "run")
    run = recgraph.load(folder / "run")
    yield "recommend", lambda: run.recommend(USER)
    yield "history", lambda: run.recommend(history=HISTORY.split(","))
    yield "where", lambda: run.recommend(USER, where=WHERE)
    yield "diversity", lambda: run.recommend(USER, diversity=0.3)
    yield "similar", lambda: run.similar(ITEM)
    yield "explain", lambda: run.explain(USER, ITEM)
    yield "recommend all", run.recommend_many
    yield "similar all", run.similar_all
    yield "evaluate", lambda: run.evaluate(k=10)
    yield "compare", lambda: recgraph.compare(folder / "run", folder / "learned")
    yield "export", lambda: run.export(folder / "vectors", overwrite=True)
    today = pd.read_csv(folder / "today.csv", parse_dates=["date"])
    yield "update", partial(on_a_copy, folder, lambda copy: recgraph.update(copy, today))


def server(folder: Path) -> Features:
    with subprocess.Popen([RECGRAPH, "serve", folder / "run", "--port=0"], stderr=subprocess.PIPE, text=True) as serve:
        try:
            assert serve.stderr
            connection = http.client.HTTPConnection(re.findall(r"http://([^/\s]+)", serve.stderr.readline())[0])

            def get(path: str) -> None:
                connection.request("GET", path)
                response = connection.getresponse()
                assert response.read() and response.status == 200, path

            yield "recommend", partial(get, f"/recommend?user={USER}")
            yield "history", partial(get, f"/recommend?history={HISTORY}")
            yield "where", partial(get, f"/recommend?user={USER}&where={WHERE}")
            yield "diversity", partial(get, f"/recommend?user={USER}&diversity=0.3")
            yield "similar", partial(get, f"/similar?item={ITEM}")
            yield "explain", partial(get, f"/explain?user={USER}&item={ITEM}")
            yield "search", partial(get, "/search?q=word1999")
        finally:
            serve.terminate()


def median_seconds(feature: Callable[[], Any]) -> float:
    times = [timed(feature)[1]]
    while len(times) < 2 or sum(times[1:]) < ENOUGH_S:
        times.append(timed(feature)[1])
    return statistics.median(times[1:])


def main() -> None:
    warnings.simplefilter("ignore", recgraph.Note)
    for size in sys.argv[1:] or SIZES:
        with tempfile.TemporaryDirectory() as folder:
            write_shop(Path(folder), *SIZES[size])
            for interface in (command_line, python, server):
                for name, feature in interface(Path(folder)):
                    report(size=size, interface=interface.__name__, feature=name, ms=1e3 * median_seconds(feature))


if __name__ == "__main__":
    main()

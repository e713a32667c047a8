"""recgraph's paths beside implicit's ALS, on the same split and the same cores.

    python benchmarks/als.py DATA [--widths 16,32,64] [recgraph's flags]

It times the whole `recgraph train --model paths --refit`. It then tunes ALS on that run's validation pairs, fits the
best once more with them, and has recgraph score its lists on the run's test pairs. It needs implicit and safetensors.
"""

import argparse
import csv
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from common import Split, fit_als, recgraph, report, result, timed

K = 20
# Pairs of the confidence in a like, and the regularisation.
GRID = [(3, 10), (10, 10), (10, 50), (30, 10), (30, 50), (30, 200), (100, 200)]
VALIDATION_USERS = 5000


def top(model: Any, pairs: Any, users: Any) -> Any:
    return model.recommend(users, pairs[users], N=K)[0]


def validation_recall(split: Split, settings: dict[str, int]) -> float:
    users = np.flatnonzero((split.validation.getnnz(1) > 0) & (split.train.getnnz(1) > 0))
    users = np.random.default_rng(0).permutation(users)[:VALIDATION_USERS]
    held_out, lists = split.validation[users], top(fit_als(split.train, **settings), split.train, users)
    hits = held_out[np.arange(len(users))[:, None], lists].sum(1)
    recall = float(np.mean(hits / held_out.sum(1)))
    report(system="als", **settings, validation_recall=recall)
    return recall


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("data")
    parser.add_argument("--widths", default="256", help="the widths of ALS to try")
    parser.add_argument("--grid", help="alpha:regularization,... in place of the built-in grid")
    options, flags = parser.parse_known_args()
    grid = [tuple(map(int, pair.split(":"))) for pair in options.grid.split(",")] if options.grid else GRID

    with tempfile.TemporaryDirectory() as folder:
        run, lists_file = Path(folder, "run"), Path(folder, "lists.csv")
        ours, seconds = timed(lambda: result("train", options.data, "--model=paths", "--refit", "--out", run, *flags))
        report(system="paths", recall=ours["test"][f"recall@{K}"], ndcg=ours["test"][f"ndcg@{K}"], seconds=seconds)

        split = Split(run)
        widths = map(int, options.widths.split(","))
        tries = [{"factors": width, "alpha": alpha, "regularization": l2} for width in widths for alpha, l2 in grid]
        best = max(tries, key=lambda settings: validation_recall(split, settings)) if len(tries) > 1 else tries[0]
        model, fit_s = timed(lambda: fit_als(split.known, **best))
        lists, rank_s = timed(lambda: top(model, split.known, np.arange(len(split.users))))

        with lists_file.open("w", newline="", encoding="utf-8") as file:
            table = csv.writer(file)
            table.writerow(["user", "rank", "item"])
            for user, items in zip(split.users, lists, strict=True):
                table.writerows((user, rank, split.items[item]) for rank, item in enumerate(items, 1))
        test = result("evaluate", run, "--lists", lists_file)["test"]
        figures = {"recall": test[f"recall@{K}"], "ndcg": test[f"ndcg@{K}"], "fit_s": fit_s, "rank_s": rank_s}
        report(system="als", **best, **figures, times_slower=(fit_s + rank_s) / seconds)
        print(recgraph("compare", run, lists_file))


if __name__ == "__main__":
    main()

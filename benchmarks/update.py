"""`recgraph update` beside training afresh, on the daily files of the Online Retail data set.

    python benchmarks/update.py FOLDER [recgraph's flags]

The last 24 files are the future on which both are judged. The six before them, a week of trading, are added one by one.
"""

import io
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from common import recgraph, report, timed

FUTURE, WEEK, K = 24, 6, 20


def read(files: list[Path]) -> Any:
    return pd.concat(pd.read_csv(file, dtype={"StockCode": str, "CustomerID": "Int64"}) for file in files)


def purchases(rows: Any) -> set[tuple[str, str]]:
    bought = rows[rows.CustomerID.notna() & (rows.Quantity > 0)]
    return set(zip(bought.CustomerID.astype(str), bought.StockCode, strict=True))


def lists(run: Path, k: int) -> Any:
    table = pd.read_csv(io.StringIO(recgraph("recommend", run, "--all", "-k", k, "--format=csv")), dtype=str)
    return table.groupby("user").item.agg(set)


def main() -> None:
    files, flags = sorted(Path(sys.argv[1]).glob("*.csv*")), sys.argv[2:]
    past, week = files[:-FUTURE], files[-FUTURE - WEEK : -FUTURE]
    known = purchases(read(past))
    wanted = pd.DataFrame(purchases(read(files[-FUTURE:])) - known, columns=["user", "item"])
    wanted = wanted[wanted.user.isin({user for user, _ in known})].groupby("user").item.agg(set)

    def recall(run: Path) -> float:
        listed = lists(run, K)
        return float(
            sum(len(items & listed.get(user, set())) / len(items) for user, items in wanted.items()) / len(wanted)
        )

    with tempfile.TemporaryDirectory() as scratch:

        def train(name: str, parts: list[Path]) -> tuple[Path, float]:
            data, run = Path(scratch, f"{name}-data"), Path(scratch, name)
            data.mkdir()
            for part in parts:
                shutil.copy(part, data)
            return run, timed(lambda: recgraph("train", data, "--out", run, *flags))[1]

        (afresh, train_s), (updated, _) = train("afresh", past), train("updated", past[:-WEEK])
        stale = recall(updated)
        slowest = max(timed(partial(recgraph, "update", updated, day))[1] for day in week)
        report(afresh=recall(afresh), updated=recall(updated), not_updated=stale, train_s=train_s, update_s=slowest)

        more = read(files[-FUTURE:]).head(len(read(past)) // 200)
        more.to_csv(Path(scratch, "more.csv"), index=False)
        before = lists(afresh, 10).drop(more.CustomerID.dropna().astype(str), errors="ignore")
        recgraph("update", afresh, Path(scratch, "more.csv"))
        after = lists(afresh, 10)
        report(
            rows=len(more),
            top_ten_kept=sum(len(items & after[user]) for user, items in before.items()) / 10 / len(before),
        )


if __name__ == "__main__":
    main()

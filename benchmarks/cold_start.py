"""Measures recommendations for new users and of new items, with the `recgraph` Python package.

    python benchmarks/cold_start.py DATA_DIR [KEY=VALUE ...]

DATA_DIR holds train.txt, test.txt and kg_final.txt. One run (by default, paths) is trained without a tenth of the
users, who then get lists from their training items alone; another without a tenth of the items, which are ranked from
their facts alone.
"""

import argparse
import json
import random
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from statistics import mean
from typing import Any

import recgraph

Lists = dict[str, list[str]]
K = 20


def read(path: Path) -> Lists:
    return {user: items for user, *items in map(str.split, path.read_text().strip().splitlines())}


def train(folder: Path, parts: list[Lists], triples: list[list[str]], settings: dict[str, Any]) -> recgraph.Run:
    for name, lists in zip(["train.txt", "test.txt"], parts, strict=True):
        (folder / name).write_text("".join(f"{user} {' '.join(items)}\n" for user, items in lists.items()))
    (folder / "kg_final.txt").write_text("".join(" ".join(triple) + "\n" for triple in triples))
    return recgraph.train(folder, **{"model": "paths", "progress": False, **settings})


def recall(wanted: Lists, listed: Callable[[str], list[str]]) -> float:
    return mean(len(set(listed(user)[:K]) & set(items)) / len(items) for user, items in wanted.items() if items)


def new_users(folder: Path, known: Lists, test: Lists, triples: list[list[str]], settings: dict[str, Any]) -> None:
    new = set(random.Random(0).sample(sorted(known), len(known) // 10))
    parts = [{user: items for user, items in part.items() if user not in new} for part in (known, test)]
    run = train(folder, parts, triples, settings)
    counts = Counter(item for items in parts[0].values() for item in items)
    popular, wanted = [item for item, _ in counts.most_common()], {user: test.get(user, []) for user in new}

    def ours(user: str) -> list[str]:
        return [str(item) for item, _ in run.recommend(history=[i for i in known[user] if i in counts], k=K)]

    base = recall(wanted, lambda user: [item for item in popular if item not in known[user]])
    print(f"new users: recall@{K} {recall(wanted, ours):.4f}, popularity {base:.4f}", end="")
    print(f", known users {run.evaluate()[f'recall@{K}']:.4f}", flush=True)


def new_items(folder: Path, known: Lists, test: Lists, triples: list[list[str]], settings: dict[str, Any]) -> None:
    every = sorted({item for items in known.values() for item in items})
    new = set(random.Random(0).sample(every, len(every) // 10))
    parts = [
        {user: [item for item in items if item not in new] for user, items in part.items()} for part in (known, test)
    ]
    run = train(folder, parts, [triple for triple in triples if not new & {triple[0], triple[2]}], settings)
    (folder / "new.txt").write_text("".join(" ".join(triple) + "\n" for triple in triples if triple[0] in new))
    lists = run.recommend_many(k=K, new_items=folder / "new.txt")
    wanted = {str(user): sorted(new & {*known.get(str(user), []), *test.get(str(user), [])}) for user in lists}
    ours = recall(wanted, lambda user: [str(item) for item, _ in lists[user]])
    print(f"{len(new)} new items: recall@{K} {ours:.4f}, random order {K / len(new):.4f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("settings", nargs="*", metavar="KEY=VALUE")
    args = parser.parse_args()
    settings = {key: json.loads(value) for key, value in (pair.split("=") for pair in args.settings)}
    triples = [line.split() for line in (args.data / "kg_final.txt").read_text().strip().splitlines()]
    for measure in (new_users, new_items):
        with tempfile.TemporaryDirectory() as folder:
            measure(Path(folder), read(args.data / "train.txt"), read(args.data / "test.txt"), triples, settings)


if __name__ == "__main__":
    main()

"""Copies a data folder with a damaged knowledge graph, to measure how much the real one gives.

    python benchmarks/graph_ablation.py DATA_DIR shuffled|noisy OUT_DIR

`shuffled` deals the triples' heads out at random, which keeps every degree. `noisy` adds a tenth as many false triples:
a real head with another triple's relation and tail.
"""

import argparse
import random
import shutil
from pathlib import Path


def damaged(triples: list[list[str]], how: str) -> list[list[str]]:
    draw = random.Random(0)
    if how == "shuffled":
        heads = draw.sample([head for head, *_ in triples], len(triples))
        return [[head, *rest] for head, (_, *rest) in zip(heads, triples, strict=True)]
    return triples + [[draw.choice(triples)[0], *draw.choice(triples)[1:]] for _ in range(len(triples) // 10)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("how", choices=["shuffled", "noisy"])
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    args.out.mkdir(parents=True)
    for path in args.data.glob("*.txt"):
        if path.name.startswith("kg"):
            triples = [line.split() for line in path.read_text().splitlines() if line.strip()]
            (args.out / path.name).write_text("".join(" ".join(row) + "\n" for row in damaged(triples, args.how)))
        else:
            shutil.copyfile(path, args.out / path.name)


if __name__ == "__main__":
    main()

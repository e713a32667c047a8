import os
import subprocess
from pathlib import Path

import pandas as pd
import pytest
import recgraph

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "assets" / "example"
PROGRAM = Path(os.environ.get("RECGRAPH", ROOT / "target" / "debug" / "recgraph"))
QUICK = {"model": "lightgcn", "dim": 16, "epochs": 3, "progress": False}


def command_line(*args):
    return subprocess.run([PROGRAM, *map(str, args)], check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="session")
def purchases():
    return pd.read_csv(EXAMPLE / "purchases.csv")


@pytest.fixture(scope="session")
def numbered(purchases):
    """The example with integer ids."""
    return pd.DataFrame({"user": purchases.user.factorize()[0], "item": purchases.item.str[1:].astype(int) - 1})


@pytest.fixture(scope="session")
def run(numbered):
    return recgraph.train(numbered, **QUICK)

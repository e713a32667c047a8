from pathlib import Path

import pandas as pd
import pytest
import recgraph

EXAMPLE = Path(__file__).parents[2] / "assets" / "example"
QUICK = {"model": "lightgcn", "dim": 16, "epochs": 3, "progress": False}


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

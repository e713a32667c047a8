"""Trains graph recommenders (KGCL, CGCL, LightGCN) on any GPU.

>>> import recgraph
>>> run = recgraph.train("example")
>>> run.recommend("ada", k=3)
"""

import json
from typing import Any

from . import _native
from ._notes import Note
from ._run import Id, Ranked, Run, compare, load
from ._train import train, update

__all__ = ["Id", "Note", "Ranked", "Run", "compare", "devices", "load", "train", "update"]
__version__ = _native.VERSION


def devices() -> list[dict[str, Any]]:
    """This machine's adapters, best first."""
    return list(json.loads(_native.devices()))

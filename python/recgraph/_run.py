"""A trained recommender."""

import json
import os
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._tables import text

Id = int | str
"""A user's or an item's id: an `int` if it came from a column of integers or a matrix, and otherwise a `str`."""

Path = str | os.PathLike[str]
Ranked = list[tuple[Id, float]]

_USERS, _ITEMS = 0, 1


def texts(ids: Iterable[Id]) -> list[str]:
    if isinstance(ids, str):
        raise TypeError(f"expected several ids, not the one string {ids!r}")
    return [text(one) for one in ids]


def _filter(
    k: int,
    *,
    include_seen: bool = False,
    allow: Iterable[Id] | None = None,
    deny: Iterable[Id] = (),
    new_items: Path | None = None,
    device: str | int | None = None,
) -> dict[str, Any]:
    return {
        "k": max(k, 0),
        "include_seen": include_seen,
        "allow": None if allow is None else texts(allow),
        "deny": texts(deny),
        "new_items": new_items,
        "device": None if device is None else str(device),
    }


class Run:
    """A trained recommender, from `recgraph.train` or `recgraph.load`. An unknown id raises `KeyError`.

    The methods that make lists take these keywords:

    - `include_seen`: also list what the user already has;
    - `allow`, `deny`: the only items to list, and those never to list;
    - `new_items`: a file of new items' facts, to list those instead;
    - `device`: the adapter for large jobs and new items.
    """

    def __init__(self, native: _native.Run) -> None:
        self._native = native

    def recommend(
        self, user: Id | None = None, k: int = 10, *, history: Iterable[Id] | None = None, **options: Any
    ) -> Ranked:
        """The best `(item, score)` for a known `user`, or for someone new who likes the items in `history`."""
        if user is not None and history is None:
            return self._native.recommend(text(user), _filter(k, **options))
        if user is None and history is not None:
            return self._native.recommend_for_history(texts(history), _filter(k, **options))
        raise TypeError("give either a user or a history")

    def recommend_many(self, users: Iterable[Id] | None = None, k: int = 10, **options: Any) -> dict[Id, Ranked]:
        """Each of these users' lists; by default, everyone's."""
        return self._native.recommend_many(None if users is None else texts(users), _filter(k, **options))

    def similar(self, item: Id, k: int = 10, **options: Any) -> Ranked:
        """The `(item, cosine)` nearest to `item`."""
        return self._native.similar(text(item), _filter(k, **options))

    def explain(self, user: Id, item: Id) -> dict[str, Any]:
        """The `score`, as `own` plus the `contributions` of past items, and the item's `facts` with their attention."""
        why: dict[str, Any] = json.loads(self._native.explain(text(user), text(item)))
        why["user"] = self._native.id(_USERS, why["user"])
        for part in [why, *why["contributions"]]:
            part["item"] = self._native.id(_ITEMS, part["item"])
        return why

    def evaluate(self, k: int | Iterable[int] | None = None, device: str | int | None = None) -> dict[str, float]:
        """The test metrics, such as `recall@20`: those from training, or taken afresh at the cut-offs `k`."""
        if k is None:
            return dict(self.summary["outcome"]["test"])
        cutoffs = list(k) if isinstance(k, Iterable) else [k]
        return dict(json.loads(self._native.evaluate(cutoffs, None if device is None else str(device)))["test"])

    def save(self, path: Path, overwrite: bool = False) -> None:
        """Saves the run as a folder, which the command line can use too."""
        self._native.save(path, overwrite)

    def report(self) -> str:
        """The run's report, as an HTML page."""
        return self._native.report()

    @cached_property
    def summary(self) -> dict[str, Any]:
        """How the run was made: its `config`, `history`, `outcome`, `adapter` and more."""
        return dict(json.loads(self._native.summary()))

    @cached_property
    def users(self) -> list[Id]:
        """The users' ids, in the order of `user_vectors`."""
        return self._native.ids(_USERS)

    @cached_property
    def items(self) -> list[Id]:
        """The items' ids, in the order of `item_vectors`."""
        return self._native.ids(_ITEMS)

    @cached_property
    def titles(self) -> dict[Id, str]:
        """Each item's title; empty if the data had none."""
        return dict(zip(self.items, self._native.titles(), strict=False))

    @cached_property
    def user_vectors(self) -> NDArray[np.float32]:
        """A row for each user. A score is its dot product with an item's."""
        return self._vectors(_USERS)

    @cached_property
    def item_vectors(self) -> NDArray[np.float32]:
        """A row for each item."""
        return self._vectors(_ITEMS)

    def _vectors(self, side: int) -> NDArray[np.float32]:
        values, dim = self._native.vectors(side)
        return values.reshape(-1, dim)

    def __repr__(self) -> str:
        config, counts = self.summary["config"], self.summary["counts"]
        return f"<recgraph.Run: {config['model']}, {counts['users']} users, {counts['items']} items>"


def load(path: Path) -> Run:
    """Opens a run that Python or the command line saved."""
    return Run(_native.Run(path))

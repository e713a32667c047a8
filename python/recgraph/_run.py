"""A trained recommender."""

import json
import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._notes import warn
from ._tables import text

Id = int | str
"""A user's or an item's id: an `int` if it came from a column of integers or a matrix, and otherwise a `str`."""

Path = str | os.PathLike[str]
Conditions = str | Iterable[str] | Mapping[str, Any]

_USERS, _ITEMS = 0, 1


class Ranked(list[tuple[Id, float]]):
    """A list of `(item, score)`, best first. Its `source` is `"personal"`, or `"popular"` for a stranger."""

    source = "personal"


def _conditions(where: Conditions) -> list[str]:
    if isinstance(where, Mapping):
        return [f"{name}={text(value)}" for name, value in where.items()]
    return [where] if isinstance(where, str) else list(where)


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
    where: Conditions = (),
    diversity: float = 0.0,
    fallback: bool = False,
    test_split: bool = False,
    new_items: Path | None = None,
    device: str | int | None = None,
) -> dict[str, Any]:
    return {
        "k": max(k, 0),
        "include_seen": include_seen,
        "allow": None if allow is None else texts(allow),
        "deny": texts(deny),
        "conditions": _conditions(where),
        "diversity": diversity,
        "fallback": fallback,
        "test_split": test_split,
        "new_items": new_items,
        "device": None if device is None else str(device),
    }


def _person(user: Id | None, history: Iterable[Id] | None) -> tuple[str | None, list[str]]:
    return None if user is None else text(user), [] if history is None else texts(history)


class Run:
    """A trained recommender, from `recgraph.train` or `recgraph.load`. An unknown id raises `KeyError`.

    The methods that make lists take these keywords:

    - `include_seen`: also list what the user already has;
    - `allow`, `deny`: the only items to list, and those never to list;
    - `where`: conditions on attributes, such as `"genres=Comedy"`, `["brand!=Acme", "price<20"]` or `{"year": 1999}`;
    - `diversity`: from 0 to 1, how much score to give up for items that are unlike each other;
    - `fallback`: give someone unknown the recently popular list;
    - `test_split`: give exactly the lists that were tested;
    - `new_items`: a file of new items' facts, to list those instead;
    - `device`: the adapter on which a learned model places new items.
    """

    def __init__(self, native: _native.Run) -> None:
        self._native = native

    def recommend(
        self, user: Id | None = None, k: int = 10, *, history: Iterable[Id] | None = None, **options: Any
    ) -> Ranked:
        """The best `(item, score)` for a known `user`, for someone who likes the items in `history`, or for both."""
        if user is None and history is None and not options.get("fallback"):
            raise TypeError("give a user, a history, or both")
        items, source = self._native.recommend(*_person(user, history), _filter(k, **options))
        ranked = Ranked(items)
        ranked.source = source
        return ranked

    def recommend_many(self, users: Iterable[Id] | None = None, k: int = 10, **options: Any) -> dict[Id, Ranked]:
        """Each of these users' lists; by default, everyone's. Unknown users are left out, with a warning."""
        lists, strangers = self._native.recommend_many(None if users is None else texts(users), _filter(k, **options))
        ranked = {user: Ranked(items) for user, items in lists.items()}
        for user in strangers:
            ranked[self._native.id(_USERS, user)].source = "popular"
        return ranked

    def similar(self, item: Id, k: int = 10, **options: Any) -> list[tuple[Id, float]]:
        """The `(item, likeness)` most like `item`."""
        return self._native.similar(text(item), _filter(k, **options))

    def similar_all(self, k: int = 10, **options: Any) -> dict[Id, list[tuple[Id, float]]]:
        """`similar` for every item."""
        return self._native.similar_all(_filter(k, **options))

    def explain(self, user: Id | None, item: Id, *, history: Iterable[Id] | None = None) -> dict[str, Any]:
        """The `score` as `own` plus the `contributions` of past items, with the item's `rank`, `kinds` and `facts`."""
        why: dict[str, Any] = json.loads(self._native.explain(*_person(user, history), text(item)))
        why["user"] = None if user is None else self._native.id(_USERS, why["user"])
        for part in [why, *why["contributions"]]:
            part["item"] = self._native.id(_ITEMS, part["item"])
        return why

    def evaluate(
        self, k: int | Iterable[int] | None = None, *, diversity: float = 0.0, lists: Path | None = None
    ) -> dict[str, float]:
        """The test metrics, such as `recall@20`: those from training, or taken afresh at the cut-offs `k`.

        `lists` is a file of another system's `user,rank,item`, to score on the same test pairs.
        """
        if staleness := self._native.staleness():
            warn(staleness)
        if k is None and not diversity and lists is None:
            return dict(self.summary["outcome"]["test"])
        return dict(json.loads(self._native.evaluate(self._cutoffs(k), diversity, lists, False))["test"])

    def evaluate_users(
        self, k: int | Iterable[int] | None = None, *, diversity: float = 0.0, lists: Path | None = None
    ) -> dict[str, list[Any]]:
        """Each tested user's metrics, as columns for a data frame: `user`, `recall@20` and so on."""
        users, values = json.loads(self._native.evaluate(self._cutoffs(k), diversity, lists, True))
        return {"user": [self._native.id(_USERS, user) for user in users], **dict(values)}

    def _cutoffs(self, k: int | Iterable[int] | None) -> list[int]:
        if k is None:
            return list(self.summary["config"]["cutoffs"])
        return list(k) if isinstance(k, Iterable) else [k]

    def export(self, path: Path, *, test_split: bool = False, overwrite: bool = False) -> None:
        """Writes the served model's arrays and ids; with `test_split`, the evaluated model's and its test pairs."""
        self._native.export(path, test_split, overwrite)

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
        """A row for each user. For a learned model alone, a score is its dot product with an item's."""
        return self._vectors(_USERS)

    @cached_property
    def item_vectors(self) -> NDArray[np.float32]:
        """A row for each item."""
        return self._vectors(_ITEMS)

    def _vectors(self, side: int) -> NDArray[np.float32]:
        values, dim = self._native.vectors(side)
        return values.reshape(-1, dim)

    def __repr__(self) -> str:
        return f"<recgraph.Run: {self._native.name()}, {len(self.users)} users, {len(self.items)} items>"


def load(path: Path) -> Run:
    """Opens a run that Python or the command line saved."""
    return Run(_native.Run(path))


def compare(*runs: Path, metrics: Iterable[str] = ()) -> list[dict[str, Any]]:
    """For each run, folder of seeds or file of lists: its `mean`, `std` and `p_value` against the first."""
    return list(json.loads(_native.compare(list(runs), list(metrics))))

"""`recgraph.train` and `recgraph.update`."""

import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any

from . import _native
from ._run import Path, Run
from ._tables import source

_LINE_EVERY_S = 5.0


class _Progress:
    """Progress on `sys.stderr`, the one stream that notebooks show: a line that rewrites itself, or else a log."""

    def __init__(self) -> None:
        self.live = sys.stderr.isatty() or "ipykernel" in sys.modules
        self.figures, self.width, self.logged = "", 0, time.monotonic()

    def show(self, event: dict[str, Any]) -> None:
        if event["event"] == "info":
            self.line(event["text"], end="\n")
        elif "loss" in event:
            scores = list(event.get("validation", {}).items())[:1]
            self.figures = f"; loss {event['loss']:.4f}" + "".join(f", validation {k} {v:.4f}" for k, v in scores)
        elif event["event"] == "status":
            text = event["text"] + (self.figures if "epoch" in event["text"] else "")
            if self.live:
                self.line(f"[{'=' * int(20 * event['done']):20}] {text}")
            elif time.monotonic() - self.logged > _LINE_EVERY_S:
                self.logged = time.monotonic()
                self.line(text, end="\n")
        elif event["event"] == "result":
            figures = [f"best epoch {event['best_epoch']}"] if event["best_epoch"] else []
            figures += [f"test {name} {value:.4f}" for name, value in list(event["test"].items())[:2]]
            self.line(f"{event.get('split', 'per-user')} split: {', '.join(figures)}", end="\n")

    def line(self, text: str, end: str = "") -> None:
        print("\r" + text.ljust(self.width) if self.width else text, end=end, file=sys.stderr, flush=True)
        self.width = 0 if end else len(text)


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)


def train(
    data: Any,
    *,
    kg: Any = None,
    items: Any = None,
    validation: Any = None,
    test: Any = None,
    model: str | None = None,
    config: Path | None = None,
    out: Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
    device: str | int | None = None,
    portable: bool = False,
    tensorboard: Path | None = None,
    progress: bool = True,
    callback: Callable[[dict[str, Any]], bool | None] | None = None,
    **settings: Any,
) -> Run:
    """Trains a recommender. Other threads run meanwhile, and Ctrl-C stops it.

    Args:
        data: The interactions: a file or folder, a pandas or Polars frame, a SciPy sparse matrix of users by items,
            or `"example"`.
        kg: Triples, as a file or a frame.
        items: Titles and attributes, as a file or a frame.
        validation: The share of training pairs to validate on, or the pairs themselves.
        test: The test pairs, if they are not to be split off `data`.
        model: `paths`, `kgcl`, `cgcl`, `lightgcn`, `sgl`, `xsimgcl` or `bpr`. By default, paths blended with the best
            learned model that the adapter can afford.
        config: A TOML file of settings, such as a run's `settings.toml`.
        out: A folder for checkpoints and the finished run; `resume` and `overwrite` say what to do if it is in use.
        device: An adapter's index, PCI address or name.
        portable: Use WebGPU's default limits, and f32 only.
        tensorboard: A folder for TensorBoard's event files.
        progress: Show progress on standard error. Notes come as `recgraph.Note` warnings either way.
        callback: Gets each epoch's `epoch`, `loss`, `losses`, `train_s` and `validation`. If it returns true, no more
            epochs are tried, and the run is finished with the best so far.
        **settings: Any setting (`dim=128`), config key (`seed`, `blend`, `minutes`) or data option (`min_rating`).
    """
    if isinstance(validation, int | float):
        settings["validation"], validation = float(validation), None
    tables = {"validation": validation, "test": test, "kg": kg, "items": items}
    for name in ("kg", "items"):
        if isinstance(tables[name], str | os.PathLike):
            settings[name] = tables.pop(name)
    example = isinstance(data, str) and data == "example" and not os.path.exists(data)
    if example and any(table is not None for table in tables.values()):
        raise ValueError("the built-in example takes no other tables")
    interactions, integer_columns = (None, []) if example else source("data", data)
    if isinstance(settings.get("goal"), str):
        settings["goal"] = settings["goal"].split(",")
    given = {key: value for key, value in {**settings, "model": model}.items() if value is not None}
    request = {
        "data": interactions,
        "tables": [
            None if tables.get(name) is None else source(name, tables[name])[0]
            for name in ("validation", "test", "kg", "items")
        ],
        "integer_columns": integer_columns,
        "config": config,
        "settings": json.dumps(given, default=_plain),
        "out": out,
        "resume": resume,
        "overwrite": overwrite,
        "device": None if device is None else str(device),
        "portable": portable,
        "tensorboard": tensorboard,
    }
    display = _Progress() if progress else None

    def observe(line: str) -> bool:
        event = json.loads(line)
        if display:
            display.show(event)
        return bool(callback and event.pop("event") == "epoch" and callback(event))

    return Run(_native.train(request, observe))


def update(run: Path, more: Any, *, items: Any = None, **options: Any) -> Run:
    """Adds interactions, and perhaps an item table, to the run in a folder. Returns the run as it is now.

    `more` and `items` are files or frames like those that it was trained on. `options` are data options in which
    they differ, such as `encoding`. The run's `summary["updates"]` says what was added.
    """
    catalogue = None if items is None else source("items", items)[0]
    return Run(_native.update(run, source("more", more)[0], catalogue, json.dumps(options, default=_plain)))

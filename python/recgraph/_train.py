"""`recgraph.train`."""

import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any

from . import _native
from ._run import Path, Run
from ._tables import source


class _Progress:
    """Notes, and one line that rewrites itself, on `sys.stderr`: the one stream that notebooks show."""

    def __init__(self) -> None:
        self.live = sys.stderr.isatty() or "ipykernel" in sys.modules
        self.figures, self.width, self.drawn = "", 0, 0.0

    def show(self, event: dict[str, Any]) -> None:
        if event["event"] == "note":
            self.line(event["message"], end="\n")
        elif "loss" in event:
            scores = list(event.get("validation", {}).items())[:1]
            self.figures = f"loss {event['loss']:.4f}" + "".join(f", validation {k} {v:.4f}" for k, v in scores)
            if not self.live:
                self.line(f"{event['event']} {event['epoch']}: {self.figures}", end="\n")
        elif event["event"] == "step" and self.live and time.monotonic() - self.drawn > 0.1:
            self.drawn, bar = time.monotonic(), "=" * (20 * event["step"] // event["steps"])
            phase = "epoch" if event["phase"] == "select" else "refit"
            self.line(f"{phase} {event['epoch']}/{event['epochs']} [{bar:20}] {self.figures}")
        elif event["event"] == "result":
            test = "".join(f", test {name} {value:.4f}" for name, value in list(event["test"].items())[:2])
            self.line(f"best epoch {event['best_epoch']}{test}", end="\n")

    def line(self, text: str, end: str = "") -> None:
        print("\r" + text.ljust(self.width) if self.width else text, end=end, file=sys.stderr, flush=True)
        self.width = 0 if end else len(text)


def _plain(value: Any) -> Any:
    return (
        os.fspath(value)
        if isinstance(value, os.PathLike)
        else value.tolist()
        if hasattr(value, "tolist")
        else str(value)
    )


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
        model: `kgcl`, `cgcl`, `lightgcn`, `sgl` or `xsimgcl`; by default, the one that measured best on such data.
        config: A TOML file of settings, such as a run's `settings.toml`.
        out: A folder for checkpoints and the finished run; `resume` and `overwrite` say what to do if it is in use.
        device: An adapter's index, PCI address or name.
        portable: Use WebGPU's default limits, and f32 only.
        progress: Show progress and notes on standard error.
        callback: Gets each epoch's `epoch`, `loss`, `train_s` and `validation`. If it returns true, no more epochs are
            tried, and the run is finished with the best so far.
        **settings: Any setting (`dim=128`), config key (`seed`, `preset`, `refit`) or data option (`min_rating`).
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
    }
    display = _Progress() if progress else None

    def observe(line: str) -> bool:
        event = json.loads(line)
        if display:
            display.show(event)
        return bool(callback and event.pop("event") == "epoch" and callback(event))

    return Run(_native.train(request, observe))

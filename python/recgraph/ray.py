"""Many trainings and many users, spread over a Ray cluster. Needs `pip install 'recgraph[ray]'`.

A path that is passed here must be readable from every node.
"""

import os
import subprocess
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import ray
import ray.data
from ray import tune
from ray.tune.schedulers import FIFOScheduler

from . import _native
from ._notes import warn
from ._run import Id, Path, load, texts
from ._train import train

__all__ = ["assigned_device", "recommend", "sweep"]


def assigned_device() -> str | None:
    """The `device` for the GPU that Ray gave this worker, or None if it gave none.

    Ray only sets `CUDA_VISIBLE_DEVICES`, which Vulkan ignores, so without this all workers would share the first GPU.
    """
    assigned = [str(gpu) for gpu in ray.get_gpu_ids()]
    if not assigned:
        return None
    if assigned[0].isdigit():
        return f"gpu:{assigned[0]}"
    query = ["nvidia-smi", f"--id={assigned[0]}", "--query-gpu=pci.bus_id", "--format=csv,noheader"]
    address = subprocess.run(query, check=True, capture_output=True, text=True).stdout.strip()
    # nvidia-smi pads the domain to eight digits, and recgraph to four.
    domain, rest = address.split(":", 1)
    return f"{int(domain, 16):04x}:{rest.lower()}"


def _resources(gpus: float | None) -> dict[str, float]:
    if not ray.is_initialized():
        ray.init()
    return {"CPU": 1, "GPU": min(1, ray.cluster_resources().get("GPU", 0)) if gpus is None else gpus}


def _portable(value: Any) -> Any:
    """Workers have other working directories."""
    is_path = isinstance(value, str | os.PathLike) and os.path.exists(value)
    return os.path.abspath(value) if is_path else value


class _Pruning(FIFOScheduler):  # type: ignore[misc]
    """Stops trials by the rule that `recgraph tune` uses."""

    def __init__(self, grace: int) -> None:
        super().__init__()
        self.grace = grace
        self.scores: dict[str, list[float]] = {}
        self.finished: set[str] = set()
        self.dropped: set[str] = set()

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> Any:
        own = self.scores.setdefault(trial.trial_id, [])
        own.append(result["score"])
        rivals = [(scores, name in self.finished) for name, scores in self.scores.items() if scores is not own]
        if _native.falls_behind(own, rivals, self.grace):
            self.dropped.add(trial.trial_id)
        return self.STOP if trial.trial_id in self.dropped else self.CONTINUE

    def on_trial_complete(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> None:
        self.finished |= {trial.trial_id} - self.dropped


def _trial(settings: dict[str, Any], data: Any, fixed: dict[str, Any]) -> None:
    best = {"score": -1.0, "best_epoch": 0}

    def report(epoch: dict[str, Any]) -> None:
        if "validation" not in epoch:
            raise ValueError("a sweep needs validation pairs")
        recall = next(iter(epoch["validation"].values()))
        if recall > best["score"]:
            best.update(score=recall, best_epoch=epoch["epoch"])
        tune.report({**best, "epoch": epoch["epoch"], "loss": epoch["loss"], **epoch["validation"]})

    options = {"device": assigned_device(), **fixed, **settings, "refit": False}
    summary = train(data, **options, progress=False, callback=report).summary
    if best["best_epoch"] == 0:  # paths alone have no epochs
        report({"epoch": 0, "loss": None, **summary["outcome"]})


def sweep(
    data: Any,
    space: Mapping[str, Any],
    *,
    seeds: Iterable[int] = (0,),
    samples: int = 1,
    grace: int = _native.FIRST_RUNG,
    gpus: float | None = None,
    storage: Path | None = None,
    **fixed: Any,
) -> Any:
    """Tries settings and seeds with Ray Tune, and returns its `ResultGrid`. Test metrics are never reported.

    A trial's `score` is its best validation recall so far. After `grace` epochs, and after each doubling, a trial
    that is below the median of the others is stopped.

    Args:
        data: As for `recgraph.train`.
        space: For each setting, a list to try every value of, or one of Tune's samplers.
        seeds: Each point of the space is trained with each of these.
        samples: How many times to draw from the samplers.
        grace: Epochs before any trial is stopped; the default outlasts CGCL's early dip.
        gpus: GPUs for each trial; by default one, if the cluster has any.
        storage: Where Tune keeps its logs.
        **fixed: Further arguments of `recgraph.train`.
    """
    grid = {key: tune.grid_search(values) if isinstance(values, list) else values for key, values in space.items()}
    seeds = [fixed.pop("seed")] if "seed" in fixed else seeds
    paths = ("kg", "items", "validation", "test", "config", "link")
    fixed = {key: _portable(value) if key in paths else value for key, value in fixed.items()}
    trial = tune.with_resources(tune.with_parameters(_trial, data=_portable(data), fixed=fixed), _resources(gpus))
    # With a constant grid, every seed meets the same draws from the samplers.
    search = tune.search.BasicVariantGenerator(constant_grid_search=True, random_state=0)
    tuner = tune.Tuner(
        trial,
        param_space={"seed": tune.grid_search(list(seeds)), **grid},
        tune_config=tune.TuneConfig(
            metric="score", mode="max", scheduler=_Pruning(grace), search_alg=search, num_samples=samples
        ),
        run_config=tune.RunConfig(storage_path=storage and os.path.abspath(storage), verbose=0),
    )
    return tuner.fit()


class _Recommender:
    """A worker of `recommend`, which opens the run once."""

    def __init__(self, path: str, k: int, options: dict[str, Any]) -> None:
        self.run, self.k, self.options = load(path), k, {"device": assigned_device(), **options}

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        try:
            lists = self.run.recommend_many(batch["user"], self.k, **self.options)
        except KeyError as error:
            if "unknown user" not in str(error):
                raise
            warn(error.args[0])  # A batch of unknown users alone must not end the job.
            lists = {}
        rows = [(user, rank, *entry, it.source) for user, it in lists.items() for rank, entry in enumerate(it, 1)]
        names = ["user", "rank", "item", "score", "source"][: 5 if self.options.get("fallback") else 4]
        return {name: np.array([row[at] for row in rows]) for at, name in enumerate(names)}


def recommend(
    run: Path,
    users: Any = None,
    k: int = 10,
    *,
    workers: int = 2,
    gpus: float | None = None,
    batch_size: int = 65536,
    **options: Any,
) -> Any:
    """Lists for many users, as a lazy `ray.data.Dataset` with the columns `user`, `rank`, `item` and `score`.

    Args:
        run: A saved run's folder.
        users: Ids, or a `ray.data.Dataset` with a `user` column; by default, everyone.
        k: The length of a list.
        workers: The most workers.
        gpus: GPUs for each worker. Lists are made on the host, so only `new_items` can use one.
        batch_size: The most users that a worker ranks at a time.
        **options: As for `Run.recommend`.
    """
    resources = _resources(gpus or 0)
    if not isinstance(users, ray.data.Dataset):
        ids: Iterable[Id] = load(run).users if users is None else users
        column = np.array(texts(ids))
        blocks = np.array_split(column, max(min(workers, len(column)), len(column) // batch_size + 1))
        users = ray.data.from_numpy(blocks).rename_columns({"data": "user"})
        batch_size = max(len(blocks[-1]), 1)
    if "new_items" in options:
        options["new_items"] = _portable(options["new_items"])
    return users.map_batches(
        _Recommender,
        fn_constructor_args=(os.path.abspath(run), k, options),
        batch_size=batch_size,
        compute=ray.data.ActorPoolStrategy(min_size=1, max_size=workers),
        num_cpus=resources["CPU"],
        num_gpus=resources["GPU"],
    )

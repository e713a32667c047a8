import pytest
import ray
import recgraph
import recgraph.ray
from conftest import QUICK


@pytest.fixture(scope="module", autouse=True)
def cluster(tmp_path_factory):
    """Two workers, and two GPUs that exist only in Ray's books."""
    # Without this file Ray probes cloud metadata addresses as it starts, even with usage statistics off.
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps the cluster on the loopback address
        ray.init(address="local", num_cpus=3, num_gpus=2, include_dashboard=False, _node_ip_address="127.0.0.1")
        yield
        ray.shutdown()


def test_workers_list_what_one_process_does(run, tmp_path):
    run.save(tmp_path / "run")
    rows = recgraph.ray.recommend(tmp_path / "run", k=5, workers=2, gpus=0).take_all()
    found = {}
    for row in sorted(rows, key=lambda row: row["rank"]):
        found.setdefault(row["user"], []).append((row["item"], row["score"]))
    assert found == run.recommend_many(k=5)


def test_a_sweep_matches_one_process_and_stops_poor_trials(numbered, tmp_path):
    fixed = {"model": QUICK["model"], "dim": QUICK["dim"], "epochs": 12}
    space = {"lr": [0.03, 0.02, 0.01, 1e-6, 1e-7]}
    # With both GPUs, trials run one at a time, so the poor ones meet the rivals that they need.
    grid = recgraph.ray.sweep(numbered, space, seeds=[1], grace=3, gpus=2, storage=tmp_path, device=0, **fixed)
    assert (len(grid), grid.num_errors) == (5, 0)
    best = grid.get_best_result()
    alone = recgraph.train(numbered, **fixed, **best.config, progress=False).summary["history"]
    assert best.config["lr"] >= 0.01
    assert best.metrics["score"] == max(epoch["validation"]["recall@20"] for epoch in alone[: best.metrics["epoch"]])
    assert min(result.metrics["epoch"] for result in grid) < 12


def test_paths_are_swept_too(numbered, tmp_path):
    grid = recgraph.ray.sweep(numbered, {"paths_neighbors": [2]}, gpus=0, storage=tmp_path, model="paths")
    alone = recgraph.train(numbered, model="paths", paths_neighbors=2, progress=False)
    assert grid.get_best_result().metrics["score"] == alone.summary["outcome"]["validation"]["recall@20"]


def test_each_worker_asks_for_its_own_gpu():
    @ray.remote(num_gpus=1)
    class Worker:
        def device(self):
            return recgraph.ray.assigned_device()

    workers = [Worker.remote(), Worker.remote()]
    assert sorted(ray.get([worker.device.remote() for worker in workers])) == ["gpu:0", "gpu:1"]
    assert ray.get(ray.remote(recgraph.ray.assigned_device).remote()) is None

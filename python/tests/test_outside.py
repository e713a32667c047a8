"""Our figures and files, against other people's implementations."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import pytrec_eval
import recgraph
import scipy.stats
from conftest import QUICK, ROOT, command_line
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def test_the_metrics_are_trec_evals(tmp_path):
    run = recgraph.train("example", model="paths", out=tmp_path / "run", progress=False)
    command_line("export", tmp_path / "run", "--split=test", "--out", tmp_path / "export")
    test = pd.read_csv(tmp_path / "export" / "test.csv").groupby("user").item
    lines = command_line("recommend", tmp_path / "run", "--all", "--split=test", "-k20", "--format=json").splitlines()
    lists = {line["user"]: {it["item"]: -it["rank"] for it in line["items"]} for line in map(json.loads, lines)}
    names = {
        "recall": "recall_20",
        "ndcg": "ndcg_cut_20",
        "precision": "P_20",
        "hit": "success_20",
        "mrr": "recip_rank",
    }
    judged = {user: dict.fromkeys(items, 1) for user, items in test}
    theirs = pd.DataFrame(pytrec_eval.RelevanceEvaluator(judged, set(names.values())).evaluate(lists)).T
    ours = pd.DataFrame(run.evaluate_users()).set_index("user")
    for name, their_name in names.items():
        assert ours[f"{name}@20"].to_dict() == pytest.approx(theirs[their_name].to_dict())
        assert run.evaluate()[f"{name}@20"] == pytest.approx(theirs[their_name].mean())


def test_the_p_values_are_scipys(tmp_path):
    recalls = []
    for epochs in (20, 15, 3):
        settings = {**QUICK, "epochs": epochs, "refit": False}
        run = recgraph.train("example", **settings, out=tmp_path / str(epochs))
        recalls.append(run.evaluate_users()["recall@20"])
    rows = recgraph.compare(tmp_path / "20", tmp_path / "15", tmp_path / "3")[1:]
    theirs = [scipy.stats.ttest_rel(recalls[0], other).pvalue for other in recalls[1:]]
    assert [row["uncorrected_p_values"]["recall@20"] for row in rows] == pytest.approx(theirs, rel=1e-6)
    holm = [min(1, max(p, 2 * min(theirs))) for p in theirs]
    assert [row["p_value"] for row in rows] == pytest.approx(holm, rel=1e-6)


def test_tensorboard_reads_the_curves(tmp_path):
    run = recgraph.train("example", **{**QUICK, "model": "sgl"}, tensorboard=tmp_path)
    board = EventAccumulator(str(tmp_path)).Reload()
    history = run.summary["history"]
    assert len(history[0]["losses"]) > 1
    for group, key in [("loss", "losses"), ("validation", "validation")]:
        for name in history[0][key]:
            curve = {point.step: point.value for point in board.Scalars(f"{group}/{name}")}
            assert curve == pytest.approx({epoch["epoch"]: epoch[key][name] for epoch in history})
    assert board.Scalars("test/recall@20")[0].value == pytest.approx(run.evaluate()["recall@20"])


@pytest.mark.parametrize("settings", [{"model": "paths", "progress": False}, {**QUICK, "blend": True}, QUICK])
def test_the_manuals_lines_recompute_an_exports_scores(settings, purchases, tmp_path):
    rows = np.arange(len(purchases))
    events = purchases.assign(time=rows * 7919 % 10007, event=np.where(rows % 4, "purchase", "view"))
    run = recgraph.train(events, items=ROOT / "assets" / "example" / "books.csv", **settings)
    run.export(tmp_path)
    manual = {}
    exec(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "paths.md").read_text(), re.S)[0], manual)
    arrays = {file.stem: np.load(file) for file in tmp_path.glob("*.npy")}
    users, items = (json.loads((tmp_path / f"{side}_ids.json").read_text()) for side in ("user", "item"))
    scores = dict(zip(items, manual["scores"](arrays, [users.index("ada")])[0], strict=True))
    assert scores == pytest.approx(dict(run.recommend("ada", len(items), include_seen=True)), abs=1e-4)

import json
import signal
import threading

import numpy as np
import pandas as pd
import polars as pl
import pytest
import recgraph
import scipy.sparse
from conftest import EXAMPLE, QUICK, command_line


def test_every_kind_of_input_gives_the_same_run(run, numbered, tmp_path):
    numbered.to_csv(tmp_path / "pairs.csv", index=False)
    matrix = scipy.sparse.csr_matrix((np.ones(len(numbered)), (numbered.user, numbered.item)))
    with_gap = pd.concat([numbered.astype("Int64"), pd.DataFrame({"user": [None], "item": [3]}, dtype="Int64")])
    frames = [pl.from_pandas(numbered), numbered.astype("category"), numbered.astype("uint64"), with_gap]
    for data in [matrix, *frames, with_gap.astype(float), pl.from_pandas(with_gap), numbered.set_index("user")]:
        assert recgraph.train(data, **QUICK).recommend(5) == run.recommend(5)
    as_text = [(str(item), score) for item, score in run.recommend(5)]
    for data in [tmp_path / "pairs.csv", numbered.astype(str), pl.from_pandas(numbered.astype(str))]:
        assert recgraph.train(data, **QUICK).recommend("5") == as_text


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas])
def test_frames_with_dates_ratings_and_lists_read_like_files(convert, purchases, tmp_path):
    rows = np.arange(len(purchases))
    when = pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(rows * 7919 % 10007, unit="h")
    rated = purchases.assign(date=when, rating=np.where(rows % 5, 4.1, 1.0).astype(np.float32))
    books = pd.read_csv(EXAMPLE / "books.csv")
    rated.to_csv(tmp_path / "rated.csv", index=False)
    books.assign(genre=books.genre + "|Fiction").to_csv(tmp_path / "books.csv", index=False)
    listed = books.assign(genre=[[genre, "Fiction"] for genre in books.genre])
    settings = {**QUICK, "model": "kgcl", "epochs": 1, "min_rating": 4.1}
    expected = recgraph.train(tmp_path / "rated.csv", items=tmp_path / "books.csv", **settings)
    found = recgraph.train(convert(rated), items=convert(listed), **settings)
    assert found.summary["counts"] == expected.summary["counts"]
    assert found.recommend("ada") == expected.recommend("ada")
    assert found.titles["B001"] == books.title[0]


def test_queries_agree_with_the_vectors(run, numbered):
    seen = set(numbered.item[numbered.user == 5])
    scores = dict(zip(run.items, run.item_vectors @ run.user_vectors[run.users.index(5)], strict=True))
    best = sorted(scores.keys() - seen, key=scores.get, reverse=True)[:10]
    listed = run.recommend(np.int64(5))
    assert [item for item, _ in listed] == best
    assert all(type(item) is int and score == pytest.approx(scores[item], abs=1e-5) for item, score in listed)
    assert run.recommend_many([5, 6])[5] == listed == run.recommend_many()[5]
    assert run.recommend(5, k=2, deny=best[:1]) == listed[1:3]
    assert run.recommend(5, allow=best[3:5]) == listed[3:5]
    assert not seen & {item for item, _ in run.recommend(history=seen)}
    assert len(run.similar(best[0], k=4)) == 4
    why = run.explain(5, best[0])
    assert (why["user"], why["item"]) == (5, best[0])
    assert {part["item"] for part in why["contributions"]} == seen
    assert run.evaluate(20) == run.evaluate()


def test_runs_move_between_python_and_the_command_line(run, tmp_path):
    run.save(tmp_path / "saved")
    line = json.loads(command_line("recommend", tmp_path / "saved", "--user", 5, "--format", "json"))
    assert [int(entry["item"]) for entry in line["items"]] == [item for item, _ in run.recommend(5)]
    assert recgraph.load(tmp_path / "saved").recommend(5) == run.recommend(5)
    with pytest.raises(RuntimeError, match="already holds a run"):
        run.save(tmp_path / "saved")

    command_line("train", "example", "--model=lightgcn", "--epochs=3", "--set=dim=16", "--out", tmp_path / "cli")
    assert recgraph.load(tmp_path / "cli").recommend("ada") == recgraph.train("example", **QUICK).recommend("ada")


def test_a_callback_sees_epochs_and_can_stop(capsys):
    seen = []
    settings = {**QUICK, "epochs": 50, "progress": True}
    run = recgraph.train("example", **settings, callback=lambda epoch: seen.append(epoch) or epoch["epoch"] == 2)
    assert seen == run.summary["history"]
    assert [epoch["epoch"] for epoch in seen] == [1, 2]
    assert seen[0]["losses"]["bpr"] > 0
    assert "an epoch; up to 50 epochs" in capsys.readouterr().err
    with pytest.raises(ZeroDivisionError):
        recgraph.train("example", **QUICK, callback=lambda _: 1 / 0)


def test_another_thread_runs_and_ctrl_c_stops_training(tmp_path):
    def interrupt():
        while not list(tmp_path.glob("checkpoint-*")):
            threading.Event().wait(0.01)
        signal.raise_signal(signal.SIGINT)

    # A shell's background jobs start with SIGINT ignored, and Python then installs no handler.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        recgraph.train("example", **{**QUICK, "epochs": 20_000}, validation=0, out=tmp_path)
    assert (tmp_path / "checkpoint.json").exists()


def test_notes_are_warnings_and_options_are_spelt_as_keywords(run, numbered):
    with_gap = pd.concat([numbered.astype("Int64"), pd.DataFrame({"user": [None], "item": [3]}, dtype="Int64")])
    with pytest.warns(recgraph.Note, match="left out") as caught:
        recgraph.train(with_gap, model="paths", progress=False)
    assert caught[0].filename == __file__
    with pytest.warns(recgraph.Note, match="history=: skipped unknown items"):
        assert run.recommend(history=[3, -1]) == run.recommend(history=[3])
    with pytest.warns(recgraph.Note, match="unknown user `-1`.*fallback=True"):
        assert list(run.recommend_many([5, -1])) == [5]
    with pytest.raises(ValueError, match="user_column="):
        recgraph.train(numbered.rename(columns={"user": "a"}).assign(b=numbered.user))


def test_a_site_is_served_and_updated_from_frames(purchases, tmp_path):
    books = pd.read_csv(EXAMPLE / "books.csv")
    run = recgraph.train(purchases, items=books, model="paths", out=tmp_path, progress=False)
    travel = set(books.iloc[:, 0][books.genre == "Travel"])
    listed = run.recommend("ada", history=["B001"], where={"genre": "Travel"}, diversity=0.3)
    assert (listed.source, len(listed)) == ("personal", 10)
    assert {item for item, _ in listed} <= travel
    lists = run.recommend_many(["ada", "nobody"], fallback=True)
    assert [lists["ada"].source, lists["nobody"].source] == ["personal", "popular"]
    assert run.similar_all(3)["B001"] == run.similar("B001", 3)
    assert run.explain(None, run.recommend(history=["B001"])[0][0], history=["B001"])["rank"] == 1

    with pytest.warns(recgraph.Note, match="predate an update"):
        updated = recgraph.update(tmp_path, pd.DataFrame({"user": ["nobody"], "item": ["B001"]}))
    assert updated.summary["updates"][0]["users"] == 1
    assert updated.recommend("nobody") == recgraph.load(tmp_path).recommend(history=["B001"])


def test_errors_are_ordinary_exceptions(run, tmp_path):
    with pytest.raises(KeyError, match="unknown user"):
        run.recommend(10**9)
    with pytest.raises(ValueError, match="did you mean `dim`"):
        recgraph.train("example", dimm=8)
    with pytest.raises(FileNotFoundError):
        recgraph.train(tmp_path / "missing.csv")
    with pytest.raises(TypeError, match="DataFrame"):
        recgraph.train([1, 2, 3])
    with pytest.raises(TypeError, match="several ids"):
        run.recommend(history="123")
    with pytest.raises(RuntimeError, match="no adapter matches"):
        recgraph.train("example", device="no such card")

"""Metrics of probabilities: against scikit-learn's, in every way of running, and in what uses them."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.special import expit

from learners.compiled.simd import aligned_zeros
from learners.compiled.sorting import COLUMNS, merge_runs
from learners.registry import LEARNERS
from orchestrator.evaluation.schedule import Schedule
from orchestrator.evaluation.scoring.probabilities.tally import ProbabilityTally
from orchestrator.results.dataset import build_dataset
from orchestrator.store.folder import RunFolder
from streamsweep import Grid, InputError, Model, Stream, check_learner, load, plots, predictions, rank, report
from tests.runs.support import assert_same_scores, quick
from tests.support import tally_probabilities

sklearn = pytest.importorskip("sklearn.metrics")
SEA = {"sea": {"generator": "sea", "rows": 1500, "positive": 1}}  # the class that scikit-learn takes
NEW = ["auc", "average_precision", "log_loss", "brier"]
GRID = Grid("rpl", neurons=[10, 40], learning_rate=[0.01, 0.3]) + Grid("naive-bayes") + Grid("knn", k=5, window=100)


def expected(y, shares):
    """By scikit-learn, with its conventions for two classes."""
    lanes = [1] if shares.shape[1] == 2 else np.unique(y)
    return {
        "auc": np.mean([sklearn.roc_auc_score(y == k, shares[:, k]) for k in lanes]),
        "average_precision": np.mean([sklearn.average_precision_score(y == k, shares[:, k]) for k in lanes]),
        "log_loss": -np.log(np.maximum(shares[np.arange(len(y)), y], 1e-15)).mean(),
        "brier": sum(np.mean((shares[:, k] - (y == k)) ** 2) for k in range(shares.shape[1] == 2, shares.shape[1])),
    }


def assert_close(found, wanted):
    for name, value in wanted.items():
        margin = {"abs": 0.002} if name in NEW[:2] else {"rel": 1e-4}
        assert float(found[name]) == pytest.approx(value, **margin), name


def rows_of(frame):
    return frame.true.to_numpy(int), frame.filter(like="p_").to_numpy()


def rare(rows):
    random = np.random.default_rng(0)
    y = (random.random(rows) < 0.01).astype(int)
    return random.normal(size=(rows, 4)) + 1.2 * y[:, None], y


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["two", "many", "rare"])
def test_every_learner_agrees_with_scikit_learn(kind):
    data = {"two": Stream.generate("sea", rows=2500, positive=1), "many": Stream.generate("rbf", rows=2500, classes=5)}
    data = data.get(kind, rare(5000))
    classifiers = [name for name, learner in LEARNERS.items() if "classification" in learner.tasks]
    small = {"arte": {"members": 3}, "sgbt": {"stages": 3}, "refit": {"trees": 3}, "committee": {"voters": "ht"}}
    grid = sum((Grid(name, **small.get(name, {})) for name in classifiers), Grid("majority"))
    results = quick({"s": data}, grid, probabilities=True)
    assert (results.status == "ok").all()
    for config in results.config.values:
        frame = predictions(results, config=config, data=data)
        assert_close(results.sel(config=config).squeeze(), expected(*rows_of(frame)))
        assert (rows_of(frame)[1].argmax(axis=1) == frame.predicted).all()


@pytest.mark.parametrize("share", [0.5, 0.01])
@pytest.mark.parametrize(("rows", "periods"), [(30_000, 100), (60_000, 5)])
@pytest.mark.slow
def test_scores_that_crowd_tie_or_drift(rows, periods, share):
    random, time = np.random.default_rng(0), np.arange(rows) / rows
    y = (random.random(rows) < share).astype(np.int32)
    z = random.normal(size=rows) + 2 * y - 1
    shares = expit([60 * z, 1e3 * z, 1e-9 * z, z - 300, z.round(), z.round(2), z + 6 * np.sin(9 * time)]).T
    both, scores = np.stack([1 - shares, shares], axis=1), ProbabilityTally(7, 2, Schedule(rows, 0, periods=periods))
    tally_probabilities(scores, both, y, np.arange(rows))
    scores.reach(rows)
    found, last, split = scores.arrays(), rows - rows // periods, scores.splits.tolist().index(periods // 5)
    for i in range(7):
        for name in NEW[:2]:
            parts = {name: slice(None), f"prefix_{name}": slice(rows // 5), f"rest_{name}": slice(rows // 5, None)}
            for key, part in (parts | {f"period_{name}": slice(last, None)}).items():
                value = found[key][i] if key == name else found[key][i, -1 if "period" in key else split]
                assert value == pytest.approx(expected(y[part], both[part, :, i])[name], abs=0.002), (i, key)


def test_the_network_sorts_and_merges_runs_of_any_length():
    random = np.random.default_rng(0)
    for rows in (*range(20), 100, 453, 2048):
        tiles = aligned_zeros(2, rows + 3, COLUMNS, dtype=np.int64)
        tiles[:] = values = random.integers(-5, 2**62 if rows % 2 else 9, tiles.shape)
        bounds = np.unique([1, *random.integers(1, rows + 2, 4), rows + 1])
        for start, stop in itertools.pairwise(bounds):
            merge_runs(tiles, np.arange(start, stop + 1))
        merge_runs(tiles, bounds)
        values[:, 1 : rows + 1].sort(axis=1)
        np.testing.assert_array_equal(tiles, values)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("probabilities")
    streams = SEA | {"led": {"generator": "led", "rows": 1200, "labelled": 0.5, "delay": 9, "holdout": 0.1}}
    quick(streams, GRID, out=path, probabilities=True)
    return path


@pytest.mark.slow
def test_it_changes_no_prediction_and_an_old_folder_gets_what_it_lacks(tmp_path, folder, capsys, computed):
    plain = quick(SEA, GRID, out=tmp_path)
    assert "auc" not in plain
    with pytest.raises(InputError, match="probabilities = true"):
        rank(plain, "auc")
    full = quick(SEA, GRID, out=tmp_path, probabilities=True, progress=True)
    assert "Running 6 cells again, as they were stored without probabilities" in capsys.readouterr().err
    assert_same_scores(full[list(plain)], plain)
    xr.testing.assert_equal(full[NEW], load(folder)[NEW].sel(stream=["sea"]).drop_vars("holdout"))
    quick(SEA, GRID, out=tmp_path)
    quick(SEA, GRID, out=tmp_path, probabilities=True)
    assert len(computed) == 12


def test_shards_give_the_same_metrics(call, tmp_path):
    text = 'streams.s = {generator = "led", rows = 900}\nevaluation.probabilities = true\n'
    (tmp_path / "s.toml").write_text(text + 'grid = [{learner = "rpl", neurons = [5, 9, 30]}, {learner = "ht"}]')
    for shard in "0/3", "2/3", "1/3":
        assert call("run", "s.toml", "--workers=0", f"--shard={shard}", "--out=r")[0] == 0
    assert_same_scores(load("r"), quick("s.toml"))


@pytest.mark.slow
@pytest.mark.parametrize("metric", NEW)
def test_rank_chooses_on_the_prefix_and_reports_the_rest(folder, metric):
    table = rank(folder, metric).table.query("stream == 'sea'")
    chosen, reported = [], []
    for config in table.config:
        y, shares = rows_of(predictions(folder, stream="sea", config=config))
        chosen.append(expected(y[:300], shares[:300])[metric])
        reported.append(expected(y[300:], shares[300:])[metric])
    assert chosen == sorted(chosen, reverse=metric in NEW[:2])
    np.testing.assert_allclose(table[metric], reported, atol=0.002)


@pytest.mark.parametrize("metric", ["auc", "log_loss", "min_recall"])
def test_halving_keeps_the_better_settings(metric):
    grid = Grid("rpl", neurons=20, learning_rate=[1e-6, 0.03, 0.05, 30])
    rules = {"first": 0.3, "factor": 2, "keep": 2, "metric": metric}
    halved = quick(SEA, grid, halving=rules, probabilities=True).squeeze()
    whole = quick(SEA, grid, probabilities=True).squeeze()
    survivors = (halved.status == "ok").values
    whole["period_auc"] = whole.period_auc.fillna(whole.period_auc[:, :30].mean("period"))
    early = whole.isel(period=slice(30))
    recalls = early.period_hits.sum("period") / early.period_support.sum("period")
    merit = {"auc": early.period_auc, "log_loss": -early.period_log_loss}.get(metric, recalls.min("label"))
    assert set(np.flatnonzero(survivors)) == set(np.argsort(-merit.values.reshape(4, -1).mean(1))[:2])
    np.testing.assert_array_equal(halved.auc[survivors], whole.auc[survivors])
    y, shares = rows_of(predictions(halved, config=0))
    assert_close(halved.sel(config=0), expected(y[:450], shares[:450]))


def test_what_is_always_there():
    results = quick(SEA, Grid("knn", window=[10, 1000]) + Grid("no-change")).squeeze()
    frame = predictions(results, config=0)
    recalls = sklearn.recall_score(frame.true, frame.predicted, average=None)
    assert results.min_recall[0] == pytest.approx(recalls.min())
    np.testing.assert_allclose(results.precision[0], sklearn.precision_score(frame.true, frame.predicted, average=None))
    assert results.model_bytes[1] > 20 * results.model_bytes[0] > 0
    for name in "balanced_accuracy", "g_mean", "macro_f1", "min_recall":
        assert results[f"no_change_{name}"] == results[name][2]
    assert results.majority_balanced_accuracy == pytest.approx(0.5, abs=0.01)


def test_predictions_show_the_labels_that_the_learner_got(folder, call):
    frame, results = predictions(folder, stream="led"), load(folder).sel(stream="led")
    assert frame.attrs["config"] == rank(folder).table.query("stream == 'led'").config.iloc[0]
    assert (frame.true == frame.predicted).mean() == results.accuracy.sel(config=frame.attrs["config"]).item()
    assert frame.revealed[:1080].mean() == pytest.approx(0.5, abs=0.05)
    assert not frame.revealed[1080:].any()
    assert call("predictions", folder, "--stream=led", "--out=p.parquet")[:2] == (0, "p.parquet\n")
    pd.testing.assert_frame_equal(pd.read_parquet("p.parquet"), frame, check_index_type=False)
    assert "End the name" in call("predictions", folder, "--stream=led", "--out=p.xlsx")[2]
    results["accuracy"] -= 0.01
    with pytest.warns(UserWarning, match="where the run has"):
        predictions(results, config=0)


def test_predictions_of_unlabelled_rows_and_odd_names(call, tmp_path):
    labels = ["=1+1", "b,c", ""] * 40
    pd.DataFrame({"x": np.arange(120) % 3, "y": labels}).to_csv("d.csv", index=False)
    quick({"d": "d.csv"}, Grid("knn", k=1), out="r")
    assert call("predictions", "r")[0] == 0
    frame = pd.read_csv("r/predictions.csv")
    assert frame.columns.tolist() == ["row", "true", "predicted", "revealed", "p_=1+1", "p_b,c"]
    assert frame.true.fillna("").tolist()[:3] == ["'=1+1", "b,c", ""]
    assert frame.revealed.tolist()[:3] == [True, True, False]


class Counter:
    def __init__(self):
        self.counts = {}

    def predict_one(self, x):
        return max(sorted(self.counts), key=self.counts.get, default=None)

    def learn_one(self, x, y):
        self.counts[y] = self.counts.get(y, 0) + 1


class SharingCounter(Counter):
    def predict_proba_one(self, x):
        return {label: count / sum(self.counts.values()) for label, count in self.counts.items()}


@pytest.mark.slow
def test_own_learners_give_theirs_or_nan_with_a_note(capsys):
    from sklearn.naive_bayes import BernoulliNB

    grid = Grid(Counter) + Grid(SharingCounter) + Grid(BernoulliNB, binarize=5.0)
    results = quick(SEA, grid, probabilities=True, progress=True).squeeze()
    assert "Counter gives no probabilities" in capsys.readouterr().err
    assert results[[*NEW, "period_auc", "roc_curve"]].sel(config=0).isnull().all().to_dataarray().all()
    assert_close(results.sel(config=1), {name: results[f"majority_{name}"].item() for name in NEW})
    assert_close(results.sel(config=2), expected(*rows_of(predictions(results, config=2))))
    assert any("gave no probabilities" in warning for warning in rank(results, "auc").warnings)
    with pytest.warns(UserWarning, match="gives no probabilities"):
        assert predictions(results, config=0).p_1.isna().all()
    with pytest.raises(InputError, match="predict_proba_one"):
        Model(Counter).partial_fit([[1], [2]], [0, 1]).predict_proba([[1]])
    check_learner(Grid(SharingCounter))


@pytest.mark.parametrize("learner", ["rpl", "arf", "os-elm"])
def test_a_model_gives_the_probabilities_of_a_run(learner):
    data = Stream.generate("sea", rows=400).load()
    x, y = np.array(data.x), np.array(data.y)
    shares = rows_of(predictions(quick({"s": (x, y)}, Grid(learner)), data=(x, y)))[1]
    model = Model(learner, classes=[0, 1])
    assert model.predict_proba_one(x[0]) == {0: 0.5, 1: 0.5}
    model.partial_fit(x[:399], y[:399])
    assert list(model.predict_proba_one(x[399]).values()) == shares[399].tolist()
    assert (model.predict_proba(x).argmax(axis=1) == model.predict(x)).all()
    assert model.predict_proba(x[:0]).shape == (0, 2)


@pytest.mark.slow
def test_the_curves(folder, tmp_path):
    y, shares = rows_of(predictions(folder, stream="sea", config=4))
    cell = load(folder).sel(stream="sea", config=4).squeeze()
    rates, recalls, _ = sklearn.roc_curve(y, shares[:, 1])
    np.testing.assert_allclose(cell.roc_curve[3:], np.interp(cell.false_positive_rate, rates, recalls)[3:], atol=0.02)
    bins = np.minimum(shares[:, 1] * 10, 9).astype(int)
    np.testing.assert_allclose(cell.calibration_rows, np.bincount(bins), atol=12)
    np.testing.assert_allclose(cell.calibration_observed, np.bincount(bins, y) / np.bincount(bins), atol=0.06)
    for plot in plots.roc, plots.precision_recall, plots.calibration:
        assert len(plot(folder, "led").axes[0].lines) == 4  # three learners and a guide
    assert plots.over_time(folder, "sea", metric="log_loss").axes[0].get_ylabel().startswith("log_loss")
    assert "size" in plots.pareto(folder, "sea", x="model_bytes").axes[0].get_xlabel()
    page = report(folder, tmp_path, metric="brier").read_text()
    assert all(title in page for title in ("ROC curves", "precision against recall", "calibration", "against size"))


@pytest.mark.slow
def test_the_gpu_gives_the_same_metrics(any_gpu):
    from orchestrator.evaluation.loop import Evaluation
    from tests.support import build

    data = Stream.generate("rbf", rows=400, classes=3).load()
    for grid in Grid("rpl", neurons=[9, 40]), Grid("knn", k=[1, 5]), Grid("sgd-f", ratio=2), Grid("os-elm", neurons=9):
        counts = []
        for gpu in False, True:
            bank = build(grid.settings(), data.schema, gpu=gpu)
            evaluation = Evaluation(bank, data, Schedule(400, 0, 0.7, delay=5, periods=4), {"probabilities": True})
            while not evaluation.done:
                evaluation.step()
            counts.append(evaluation.counts())
        for name in "auc", "average_precision", "period_log_loss", "period_brier":
            np.testing.assert_allclose(counts[1][name], counts[0][name], rtol=1e-3, err_msg=name)


@pytest.mark.parametrize("reverse", [False, True])
def test_the_part_with_the_scorers_that_are_asked_for_wins_in_any_order(tmp_path, reverse):
    results = quick(Stream.generate("sea", rows=200), Grid("knn"), out=tmp_path, probabilities=True)
    folder = RunFolder(tmp_path)
    manifest = folder.read_manifest()
    parts = list(folder.read_parts({case.key for case in manifest.cases}))
    parts += [replace(part, extra_scorers={"another": True}) for part in parts]
    assert build_dataset(manifest, parts[::-1] if reverse else parts).auc.item() == results.auc.item()

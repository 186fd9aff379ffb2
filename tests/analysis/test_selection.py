"""Each selection, against the same choice made from row-by-row predictions."""

import numpy as np
import pytest
from sklearn import metrics

from streamsweep import Grid, InputError, Stream, rank
from tests.analysis.conftest import GRID, quick
from tests.support import build, drive, events

PERIOD = np.arange(403) * 10 // 403
SCORERS = {"accuracy": metrics.accuracy_score, "macro_f1": lambda y, p: metrics.f1_score(y, p, average="macro")}


@pytest.fixture(scope="module")
def rows(mixed):
    """The labels; the predictions as settings by seeds by rows; and those of no-change."""
    data = mixed.load()
    chunk = events(data.x, data.y)
    predictions = [[drive(build([s], data.schema, seed), chunk)[:, 0] for seed in (0, 3)] for s in GRID.settings()]
    return np.array(data.y), np.array(predictions), np.concatenate([[0], data.y[:-1]])


def f1(y, predicted):
    """As scikit-learn's macro F1, for many rows of predictions at once."""
    truth, said = y[:, None] == np.arange(3), predicted[..., None] == np.arange(3)
    return np.nanmean(2 * (truth & said).sum(-2) / np.where(n := truth.sum(0) + said.sum(-2), n, np.nan), axis=-1)


@pytest.mark.parametrize("metric", SCORERS)
@pytest.mark.parametrize("select", ["prefix", "online", "hindsight"])
def test_the_reported_score_and_the_baseline(results, rows, metric, select):
    y, predictions, repeat = rows

    def leader(known):
        scores = (
            f1(y[known], predictions[..., known]) if metric == "macro_f1" else (predictions == y)[..., known].mean(-1)
        )
        return scores.mean(1).round(12).argmax()

    reported = {"prefix": PERIOD >= 2, "online": PERIOD >= 1, "hindsight": PERIOD >= 0}[select]
    if select == "online":
        used = np.concatenate([predictions[leader(p > PERIOD)][:, p == PERIOD] for p in range(1, 10)], axis=1)
    else:
        used = predictions[leader(PERIOD < 2 if select == "prefix" else reported)][:, reported]
    by_seed = [SCORERS[metric](y[reported], one) for one in used]
    accuracy, baseline = (used == y[reported]).mean(), (repeat == y)[reported].mean()

    ranking = rank(results.sel(stream="mixed"), metric, select=select)
    first = ranking.table.iloc[0]
    assert (first[metric], first.spread) == pytest.approx((np.mean(by_seed), np.std(by_seed, ddof=1)))
    assert (first.accuracy, first.kappa_t) == pytest.approx((accuracy, (accuracy - baseline) / (1 - baseline)))
    assert (first["rows"], first["select"]) == (reported.sum(), select)
    assert f"{100 * baseline:.2f}" in next(line for line in str(ranking).splitlines() if "no-change (" in line)


def test_other_streams_never_looks_at_the_stream_itself(results):
    elsewhere = results.accuracy.drop_sel(stream="sea").mean("seed").round(12).to_pandas()
    expected = elsewhere.rank(axis=1, ascending=False).mean().idxmin()
    results["period_accuracy"].loc[{"stream": "sea", "config": 12}] = 1
    first = rank(results, select="other-streams").table.query("stream == 'sea'").iloc[0]
    assert first.config == expected != 12
    assert first.accuracy == pytest.approx(results.accuracy.sel(stream="sea", config=expected).mean())


def test_the_same_rows_with_fewer_labels_are_not_another_stream():
    results = quick({"sea": {"generator": "sea", "rows": 50, "labelled": [0.5, 1]}}, Grid("rpl") + Grid("majority"))
    with pytest.raises(InputError, match="needs scores on data other than"):
        rank(results, select="other-streams")
    assert rank(results).tests is None


def test_on_pure_noise_only_hindsight_beats_chance():
    def noise(seed):
        random = np.random.default_rng(seed)
        return Stream.from_arrays(random.normal(size=(2000, 5)), random.integers(2, size=2000))

    steps = np.linspace(0.05, 0.95, 10)
    grid = Grid("rpl", activation="relu", neurons=range(2, 22, 2), momentum=steps, learning_rate=steps)
    results = quick({"a": noise(1), "b": noise(2)}, grid, periods=50)
    assert results.sizes["config"] == 1000
    flattered = rank(results, select="hindsight", top=1)
    assert "hindsight" in str(flattered)
    for select in ("prefix", "online", "other-streams"):
        honest = rank(results, select=select, top=1).table
        assert (abs(honest.accuracy - 0.5) < 3 * 0.5 / np.sqrt(honest["rows"])).all()
        assert (honest.accuracy < flattered.table.accuracy).all()


def test_what_has_no_periods_is_chosen_in_hindsight_or_elsewhere(results):
    ranking = rank(results, "seconds")
    assert set(ranking.table["select"]) == {"hindsight"}
    assert ranking.table.seconds[0] == pytest.approx(results.seconds[0].mean("seed").min())  # lower is better
    assert any("chosen in hindsight" in warning for warning in ranking.warnings)
    assert set(rank(results, "seconds", select="other-streams").table["select"]) == {"other-streams"}
    with pytest.raises(InputError, match="seconds is known only for the whole stream"):
        rank(results, "seconds", select="prefix")


def test_without_class_counts_by_period(results):
    lean = results.drop_vars(["period_hits", "period_predicted"])
    assert str(rank(lean, "kappa_m")) == str(rank(results, "kappa_m"))
    np.testing.assert_allclose(rank(lean, "kappa").table.kappa, rank(results, "kappa", select="hindsight").table.kappa)
    with pytest.raises(InputError, match="were not kept"):
        rank(lean, "kappa", select="online")


def test_the_prefix_is_rounded_to_periods_and_leaves_rows_on_both_sides(results):
    sea = results.sel(stream="sea")
    assert [rank(sea, prefix=share).table["rows"][0] for share in (0.001, 0.5, 0.999)] == [270, 150, 30]

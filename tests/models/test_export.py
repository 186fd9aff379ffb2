import json

import numpy as np
import pytest

from streamsweep import Grid, InputError, Model, Stream, export, load, rank, run
from tests.models.test_model import table
from tests.support import build, command, drive, events

GRID = Grid("rpl", neurons=[5, 20], learning_rate=[0.01, 0.3], scale="none")


def quick(*args, **options):
    return run(*args, workers=0, progress=False, **options)


@pytest.fixture
def frame(tmp_path):
    frame, labels = table(400)
    frame = frame.assign(a=100 * frame.a, kind=np.where(labels == "low", "=low()", labels))
    frame.to_csv(tmp_path / "all.csv", index=False)
    frame[300:].to_csv(tmp_path / "rest.csv", index=False)
    return frame


def test_an_exported_model_carries_on_as_the_unbroken_run(tmp_path, frame, call):
    whole = Stream(tmp_path / "all.csv", normalize=True)
    results = quick(whole.with_options(rows=300), GRID, seeds=[4, 5], out=tmp_path / "run")
    assert call("export", "run", "--seed", "5")[:2] == (0, "run/model.npz\n")
    data, model = whole.load(), Model.load("run/model.npz")
    assert model.setting == rank(results).best()
    expected = np.array(data.schema.classes)[
        drive(build([model.setting], data.schema, 5), events(data.x, data.y))[300:, 0]
    ]
    assert len(set(expected)) == 3

    status, out, err = call("predict", "run/model.npz", "rest.csv", "--learn", "--save", "later.npz")
    assert (status, out.split()) == (0, ["prediction", *(name.replace("=", "'=") for name in expected)])
    assert f"{(expected == frame.kind[300:]).mean():.2%}" in err
    assert model.test_then_train(frame[300:], frame.kind[300:]).tolist() == expected.tolist()
    assert Model.load("later.npz").predict("all.csv").tolist() == model.predict(frame).tolist()


def test_predict_gives_the_runs_holdout_accuracy(tmp_path, frame, call):
    stream = Stream(tmp_path / "all.csv", holdout=0.25, labelled=0.5)
    results = quick(stream, Grid("rpl", neurons=[5, 20]))
    export(results, "m.npz", config=1)
    frame[300:].drop(columns="kind").iloc[:, ::-1].to_csv("new.tsv", sep="\t", index=False)
    assert call("predict", "m.npz", "new.tsv", "--out", "p.csv") == (0, "", "")
    predicted = (tmp_path / "p.csv").read_text().replace("'", "").split()[1:]
    assert (frame.kind[300:] == predicted).mean() == results.holdout_accuracy.sel(config=1).item()
    for taken in ("new.tsv", "m.npz"):
        assert call("predict", "m.npz", "new.tsv", "--out", taken)[0] == 2


def test_the_data_must_be_what_was_scored(tmp_path, frame):
    results = quick(Stream(tmp_path / "all.csv", rows=200), GRID)
    (tmp_path / "all.csv").rename(tmp_path / "moved.csv")
    with pytest.raises(InputError, match="--data"):
        export(results)
    with pytest.raises(InputError, match="content hash differs"):
        export(results, data=tmp_path / "rest.csv")
    assert export(results, data=tmp_path / "moved.csv").rows == 200


@pytest.mark.filterwarnings("error")
def test_rows_from_memory_and_from_a_generator():
    x, y = np.random.default_rng(0).normal(size=(80, 2)), np.arange(80) % 2
    drift = {
        "generator": "drift",
        "before": {"generator": "sea"},
        "after": {"generator": "sea", "function": 3},
        "at": 40,
    }
    results = quick({"mine": Stream.from_arrays(x, y, delay=3), "drift": drift | {"rows": 80}}, GRID, seeds=7)
    with pytest.raises(InputError, match="came from memory"):
        export(results, stream="mine")
    with pytest.raises(InputError, match="Name one of the results' streams"):
        export(results)
    assert export(results, stream="mine", data=(x, y)).predict(x).dtype.kind == "i"
    assert export(results, stream="drift").seed == 7


def test_a_diverged_setting_is_passed_over():
    results = quick({"sea": {"generator": "sea", "rows": 200}}, GRID)
    first, second = rank(results).table.config[:2]
    results["status"] = results.status.where(results.config != first, "diverged")
    with pytest.warns(UserWarning, match="passed over"):
        assert export(results).setting == json.loads(results.setting.values[second])


@pytest.mark.slow
def test_export_saves_what_is_printed_as_rank_1(tmp_path):
    """On this stream the learner that leads on the prefix is not the one that scores best on the rest."""
    data = Stream.generate("sea", rows=1500).load()
    noise = np.random.default_rng(0).normal(size=1500) * 1000
    x = np.column_stack([data.x, np.where(np.arange(1500) < 300, data.y, noise)])
    np.savez(tmp_path / "d.npz", X=x, y=data.y)
    printed = command("run", "d.npz", "--workers=0", cwd=tmp_path).stdout
    assert "Too few streams" not in printed
    folder, chosen = tmp_path / "runs/d", set()
    for by in "setting", "learner":
        first = rank(folder, by=by).table.iloc[0]
        chosen.add(first.learner)
        assert export(folder, by=by).setting == json.loads(load(folder).setting[first.config].item())
    assert len(chosen) == 2
    assert printed.splitlines()[2].split()[0] == "1"
    assert printed.splitlines()[2].endswith(f"  {rank(folder).table.setting[0]}")

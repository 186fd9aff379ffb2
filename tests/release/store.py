"""Writes this version's fixtures: `python -m tests.release.store`. Those of a released version never change."""

import json
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from unittest import mock

import streamsweep
from orchestrator.runs.plan import Plan
from streamsweep import export, load, run
from tests.release.interface import present_lines
from tests.release.logs import LOGS, answers_after_feedback, write_logs

STORED = Path(__file__).with_name("stored")
# With those of logs.py, these hold every kind of state that a built-in learner has.
SWEEP = """\
seeds = [0]
streams.people = { path = "people.csv", labelled = 0.9, delay = 3 }
evaluation = { periods = 10, probabilities = true }
grid = [
    { learner = "rpl", activation = "relu-inc", neurons = 30, momentum = [0.3, 0.95], learning_rate = 0.001 },
    { learner = "rpl-adaptive", neurons = 8, max_neurons = 12, interval = 40 },
    { learner = ["naive-bayes", "sgd", "majority"] },
    { learner = "knn-f", neurons = 6, base = { k = 3, window = 30 } },
    { learner = "ht-sgd", grace_period = 20, tie_threshold = 0.4 },
    { learner = ["lb-ht", "arf"], members = 2 },
    { learner = "stacked", neurons = 5, ensemble = { learner = "bagging", members = 2 } },
    { learner = "ssoe-fp-elm", neurons = 10, partition = 25 },
    { learner = ["hat", "efdt"], grace_period = 20, tie_threshold = 0.4 },
    { learner = ["srp", "oob", "rose"], members = 2 },
    { learner = ["sam-knn", "drift-reset", "temporal"] },
    { learner = "committee", voters = ["sgd", "ht", "no-change", { learner = "rpl", neurons = 8 }] },
]
"""
GROWING = """\
streams.people = { path = "people.csv", rows = 300, delay = 3, growing = true }
evaluation = { period_rows = 40, probabilities = true }
grid = [{ learner = ["ht", "sgd"] }]
"""
PAUSE = 211  # the row of the checkpoints


def people(rows):
    data = streamsweep.Stream.generate("agrawal", rows=rows, function=3).load()
    lines = (f"{x[0]:.0f},{x[2]:.0f},level-{x[3]:.0f},{'yn'[y]}" for x, y in zip(data.x, data.y, strict=True))
    return "\n".join(["salary,age,education,accepted", *lines, ""])


def pause_every_bank(out):
    """A signal stops the run in its first bank, so this lets each bank end at the same row instead."""
    jobs_of = Plan.jobs

    def jobs(*args, **options):
        return [replace(job, stop_at=PAUSE) for job in jobs_of(*args, **options)]

    with mock.patch.object(Plan, "jobs", jobs):
        run("sweep.toml", out=out, workers=0, progress=False)
    Path(out, "results.nc").unlink()


def store_people():
    Path("models").mkdir()
    Path("sweep.toml").write_text(SWEEP)
    Path("people.csv").write_text(people(400))
    results = run("sweep.toml", out="finished", workers=0, progress=False)
    pause_every_bank("paused")
    Path("growing.toml").write_text(GROWING)
    run("growing.toml", out="growing", workers=0, progress=False)
    predictions = {}
    for config in results.config.values.tolist():
        model = export(results, f"models/{config}.npz", config=config)
        predictions[config] = "".join(model.test_then_train("people.csv")[:100])
    expected = {"accuracy": load("finished").accuracy.values.ravel().tolist(), "predictions": predictions}
    Path("expected.json").write_text(json.dumps(expected | {"paused_at": PAUSE}, indent=1) + "\n")


def store_log(sweep, metric):
    Path("models").mkdir()
    Path("sweep.toml").write_text(sweep)
    write_logs(numeric=metric == "rmse")
    results = run("sweep.toml", out="finished", workers=0, progress=False)
    pause_every_bank("paused")
    answers = {}
    for config in results.config.values.tolist():
        answers[config] = answers_after_feedback(export("finished", f"models/{config}.npz", config=config))
    scores = load("finished")[metric].values.ravel().tolist()
    expected = {"metric": metric, "scores": scores, "answers": answers, "paused_at": PAUSE}
    Path("expected.json").write_text(json.dumps(expected) + "\n")


def main():
    folder = STORED / streamsweep.__version__
    folder.mkdir()
    (folder / "interface.txt").write_text("\n".join([*present_lines(), ""]))
    # A stream's path is recorded as it is given here, so that the fixtures name no folder of this machine.
    with mock.patch("orchestrator.streams.stream.absolute_path", lambda path, base: Path(path)):
        with chdir(folder):
            store_people()
        for name, (sweep, metric) in LOGS.items():
            (folder / name).mkdir()
            with chdir(folder / name):
                store_log(sweep, metric)


if __name__ == "__main__":
    main()

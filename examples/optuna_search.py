"""Optuna proposes trials, and streamsweep scores each batch of them as one bank. Needs `pip install optuna`."""

import json

import optuna

from streamsweep import Grid, Stream, run

BATCHES, BATCH = 4, 32

stream = Stream.generate("rbf", rows=10_000, drift_speed=0.0001)
optuna.logging.set_verbosity(optuna.logging.WARNING)
# With the constant liar, the trials of a batch differ although none of them has been scored yet.
study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0, constant_liar=True))

for _ in range(BATCHES):
    trials = [study.ask() for _ in range(BATCH)]
    grids = [
        Grid(
            "rpl",
            activation="relu",  # settings with one activation share the random layer
            neurons=trial.suggest_int("neurons", 50, 400, step=50),
            momentum=trial.suggest_float("momentum", 0, 0.9),
            learning_rate=trial.suggest_float("learning_rate", 1e-4, 1, log=True),
        )
        for trial in trials
    ]
    results = run(stream, grids, workers=0, progress=False)  # for long streams, pass a client instead
    settings = [json.loads(text) for text in results.setting.values]  # equal trials have merged
    for trial, grid in zip(trials, grids, strict=True):
        cell = results.isel(config=settings.index(grid.settings()[0]))
        if cell.status.item() == "ok":
            study.tell(trial, cell.accuracy.item())
        else:
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
    print(f"After {len(study.trials)} trials: {study.best_value:.2%} with {study.best_params}")

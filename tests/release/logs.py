"""The fixtures of raw logs, which releases store from 0.3.0 on: keys, text, dates and labels by the clock."""

import numpy as np
import pandas as pd

ROWS = 400
FIRST_NIGHT = 300  # the rows of log.csv. later.csv has all, and more of their labels.
STREAM = """\
[streams.log]
path = "log.csv"
growing = true
id = "order"
time = "placed_at"
label_time = "known_at"
keys = ["shop"]
text = ["note"]
"""
# With those of store.py, these hold every kind of state that a built-in learner has.
CLASSES = f"""\
evaluation = {{ period_rows = 50, probabilities = true }}
grid = [
    {{ learner = "adagrad", bits = 8 }},
    {{ learner = "encoded", capacity = 1024, base = {{ learner = "ht", grace_period = 20, tie_threshold = 0.4 }} }},
    {{ learner = ["ht", "hat", "efdt"], grace_period = 20, tie_threshold = 0.4, named = "trees" }},
    {{ learner = "arte", members = 2 }},
    {{ learner = "sgbt", stages = 2 }},
    {{ learner = "step-knn", k = 3, window = 30 }},
    {{ learner = "refit", every = 60, trees = 3 }},
    {{ learner = "calibrated", base = {{ learner = "ht" }} }},
    {{ learner = "committee", voters = ["ht", "no-change", {{ learner = "knn", k = 3, window = 30 }}] }},
]
{STREAM}classes = ["kept", "returned"]
costs = {{ returned = 3 }}
warm_up = 20
"""
NUMBERS = f"""\
evaluation = {{ period_rows = 50, intervals = 0.8 }}
grid = [
    {{ learner = ["rls", "sgd", "drift-reset", "temporal", "chained"] }},
    {{ learner = "rpl", neurons = 8 }},
    {{ learner = "knn", k = 3, window = 30 }},
    {{ learner = "encoded", capacity = 1024, base = {{ learner = "adagrad", bits = 8 }} }},
    {{ learner = ["ht", "fimt-dd"], grace_period = 20 }},
    {{ learner = ["leveraging-bagging", "arf", "soknl"], members = 2 }},
    {{ learner = "sgbr", stages = 2, base = {{ members = 2 }} }},
    {{ learner = "refit", every = 60, trees = 3 }},
    {{ learner = "ssoe-fp-elm", neurons = 10, partition = 25 }},
    {{ learner = "committee", voters = ["mean", "no-change", {{ learner = "knn", k = 3, window = 30 }}] }},
]
{STREAM}task = "regression"
"""
LOGS = {"classes": (CLASSES, "accuracy"), "numbers": (NUMBERS, "rmse")}  # each with its sweep and its metric


def write_logs(numeric):
    """Orders from 40 shops, whose outcomes take up to a day, as they stood on two nights."""
    random = np.random.default_rng(0)
    shop = random.integers(0, 40, ROWS)
    amount = random.uniform(5, 100, ROWS).round(2)
    urgent = random.random(ROWS) < 0.3
    placed_at = pd.date_range("2026-01-01", periods=ROWS, freq="40min")
    value = amount / 20 + shop % 2 + 2 * urgent + random.normal(0, 0.5, ROWS)
    log = pd.DataFrame(
        {
            "order": [f"A{n}" for n in range(ROWS)],
            "placed_at": placed_at,
            "known_at": placed_at + pd.to_timedelta(random.integers(1, 24, ROWS), "h"),
            "due": placed_at.normalize() + pd.to_timedelta(random.integers(1, 9, ROWS), "D"),
            "shop": [f"shop-{n}" for n in shop],
            "note": np.where(urgent, "please send this at once", "leave it at the door"),
            "amount": amount,
            "outcome": value.round(2) if numeric else np.where(value > 4.5, "returned", "kept"),
        }
    )
    for name, rows in ("log.csv", FIRST_NIGHT), ("later.csv", ROWS):
        night = log[:rows].copy()
        night.loc[night["known_at"] > placed_at[rows - 1], ["known_at", "outcome"]] = None
        night.to_csv(name, index=False)


def answers_after_feedback(model):
    """A stored model gets the labels that its rows await, and then the next night's rows, one by one."""
    open_orders = pd.read_csv("log.csv")["outcome"].isna()
    later = pd.read_csv("later.csv")
    for row in later[:FIRST_NIGHT][open_orders].itertuples():
        model.feedback(row.order, row.outcome)
    answers = []
    for row in later[FIRST_NIGHT : FIRST_NIGHT + 40].to_dict("records"):
        features = {name: row[name] for name in ("due", "shop", "note", "amount")}
        answers.append(model.predict_one(features))
        model.learn_one(features, row["outcome"])
    return answers

"""How a model did on labelled rows, beside the baselines."""

import numpy as np

from learners.bank import Chunk
from learners.baselines import Majority, NoChange
from learners.schema import Schema
from orchestrator.evaluation.metrics import Counts, compute
from orchestrator.ranking.layout import number
from orchestrator.ranking.tables import PrintedTable, as_text

_METRICS = ("accuracy", "balanced_accuracy", "g_mean")


def summary(y: np.ndarray, predicted: np.ndarray, schema: Schema, learned: bool) -> str:
    """The baselines see each label just after its row, whether or not the model does."""
    y, predicted, classes = np.asarray(y[y >= 0]), predicted[y >= 0], len(schema.classes)
    chunk = Chunk(np.empty((len(y), 0)), y, np.ones(len(y), bool), np.ones(len(y), bool))
    answers = [predicted, *(bank([{}], schema, 0).advance(chunk)[:, 0] for bank in (NoChange, Majority))]
    hits, made = (
        np.array([np.bincount(a[(a == y) | all], minlength=classes) for a in answers]) for all in (False, True)
    )
    counts = Counts(hits, made, np.bincount(y, minlength=classes))
    figures = {name: compute(name, counts) for name in _METRICS}
    for k in np.flatnonzero(counts.support):
        figures[f"recall of {schema.classes[k]} ({counts.support[k]:,} rows)"] = counts.recall[:, k]
    rows = [[*(number(value, "accuracy") for value in values), name] for name, values in figures.items()]
    how = "" if learned else ", learning from none (see --learn)"
    title = f"Accuracy on the {len(y):,} labelled rows: {counts.accuracy[0]:.2%}{how}"
    return as_text([PrintedTable(title, ["model", "no-change", "majority", "in percent"], rows, "rrrl")], [])

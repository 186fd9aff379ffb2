"""How accuracy fares around the rows where a stream is known to change. Each figure is a mean over the drifts."""

import numpy as np

from orchestrator.evaluation.scoring.bins import Bins
from orchestrator.evaluation.scoring.metric import ratio

LOSS_ROWS = 500  # after a drift, on which its loss is measured
RECOVERED = 0.05  # a window this close to the accuracy before the drift has recovered


def accuracy_around_drifts(hits: np.ndarray, bins: Bins) -> dict[str, np.ndarray]:
    """Loss and recovery, from hits as cells by bins. No recovery counts all rows to the next drift."""
    running_hits = np.insert(hits.cumsum(axis=1), 0, 0, axis=1)
    running_rows = np.insert(bins.support.sum(axis=1).cumsum(), 0, 0)
    losses = []
    recoveries = []
    for edges in bins.schedule.drift_windows:
        edge_bins = np.searchsorted(bins.starts, edges)
        window_hits = np.diff(running_hits[:, edge_bins])
        window_rows = np.diff(running_rows[edge_bins])
        accuracy = ratio(window_hits, window_rows)
        before = accuracy[:, 0]

        soon = edges[1:-1] < edges[1] + LOSS_ROWS
        soon_after = ratio(window_hits[:, 1:][:, soon].sum(axis=1), window_rows[1:][soon].sum())
        losses.append(before - soon_after)

        recovered = accuracy[:, 1:] >= before[:, None] - RECOVERED
        recovered = np.column_stack([recovered, np.ones(len(hits), bool)])  # at the next drift, at the latest
        recoveries.append(edges[1:][recovered.argmax(axis=1)] - edges[1])
    return {"drift_loss": np.mean(losses, axis=0), "drift_recovery": np.mean(recoveries, axis=0)}

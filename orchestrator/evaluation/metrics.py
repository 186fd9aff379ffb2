"""Metrics from counts by class. A metric that is not defined is NaN."""

import numpy as np

METRICS = {
    "accuracy": "share of scored rows predicted right",
    "kappa": "Cohen's kappa",
    "kappa_t": "kappa against repeating the latest label",
    "kappa_m": "kappa against the majority class so far",
    "balanced_accuracy": "mean recall of the classes that occur",
    "g_mean": "geometric mean of the recalls of the classes that occur",
    "macro_f1": "mean F1 of the classes that occur or are predicted",
}
BY_CLASS = ("kappa", "balanced_accuracy", "g_mean", "macro_f1")  # the others follow from accuracies
FRACTIONS = (*METRICS, "holdout_accuracy", "drift_loss")
LOWER_IS_BETTER = ("seconds", "drift_loss", "drift_recovery", "drift_detection_delay", "missed_drifts", "false_alarms")


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(bottom != 0, np.divide(top, bottom), np.nan)


def kappa(accuracy: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    return ratio(accuracy - baseline, 1 - baseline)


def compute_metrics(
    hits: np.ndarray, predicted: np.ndarray, support: np.ndarray, no_change: np.ndarray, majority: np.ndarray
) -> dict[str, np.ndarray]:
    """The counts have classes as their last axis. The last two arguments are the baselines' accuracies."""
    rows, occurs = support.sum(-1), support > 0
    accuracy = ratio(hits.sum(-1), rows)
    chance = ratio((predicted * support.astype(float)).sum(-1), rows.astype(float) ** 2)
    recall = hits / np.maximum(support, 1)
    with np.errstate(divide="ignore"):
        log_recall = np.where(occurs, np.log(recall), 0)
    mentions = predicted + support
    return {
        "accuracy": accuracy,
        "kappa": kappa(accuracy, chance),
        "kappa_t": kappa(accuracy, no_change),
        "kappa_m": kappa(accuracy, majority),
        "balanced_accuracy": ratio(recall.sum(-1), occurs.sum(-1)),
        "g_mean": np.exp(ratio(log_recall.sum(-1), occurs.sum(-1))),
        "macro_f1": ratio((2.0 * hits / np.maximum(mentions, 1)).sum(-1), (mentions > 0).sum(-1)),
    }

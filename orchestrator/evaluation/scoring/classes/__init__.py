"""The scorer of predicted classes: hits and predictions, counted by class."""

import math
from collections.abc import Mapping

import numpy as np

from learners.bank import State
from learners.schema import Schema
from orchestrator.evaluation.schedule import Schedule
from orchestrator.evaluation.scoring.bins import Bins
from orchestrator.evaluation.scoring.classes.metrics import BASELINES, FORMULAS, METRICS, Counts, positive_mask
from orchestrator.evaluation.scoring.drift import around_drifts, window_rows, window_variable
from orchestrator.evaluation.scoring.metric import ratio
from orchestrator.evaluation.scoring.scorer import Figures, Gathered, Price, Scorer, Tally, Variable

DETAIL_BYTES = 512 * 2**20  # in memory, for class counts by period, and again for confusion matrices


class ClassScorer(Scorer):
    name = "classes"
    metrics = METRICS
    binned = ("hits", "predicted", "costs")
    detail = ("period_hits", "period_predicted", "confusion", "drift_window_accuracy")

    def start(self, settings: int, schema: Schema, schedule: Schedule, device: str) -> Tally:
        from orchestrator.evaluation.scoring.classes.tally import ClassTally, CostlyClassTally

        if schedule.costs:
            return CostlyClassTally(settings, len(schedule.bin_starts), np.array(schedule.costs), device)
        return ClassTally(settings, len(schedule.bin_starts), len(schema.classes), device)

    def variables(self, sizes: Mapping[str, int]) -> dict[str, Variable]:
        dims: dict[str, tuple[str, ...]] = {"hits": ("label",), "predicted": ("label",)}
        dims |= {"right": ("period",), "held": ()}  # hits by period and on held-out rows, until `finish`
        cells = math.prod(sizes[dim] for dim in ("stream", "config", "seed"))
        if 8 * cells * sizes["period"] * sizes["label"] <= DETAIL_BYTES:
            dims |= dict.fromkeys(["period_hits", "period_predicted"], ("period", "label"))
        if 4 * cells * sizes["label"] ** 2 <= DETAIL_BYTES:
            dims["confusion"] = ("label", "predicted_label")
        counts = {name: Variable(further, np.int32) for name, further in dims.items()}
        return counts | window_variable("drift_window_accuracy", sizes)

    def gather(self, arrays: State, bins: Bins) -> Mapping[str, np.ndarray | None]:
        hits = bins.by_period(arrays["hits"])
        predicted = bins.by_period(arrays["predicted"])
        gathered = {
            "hits": hits.sum(axis=1),
            "predicted": predicted.sum(axis=1),
            "right": hits.sum(axis=2),
            "held": arrays["hits"][:, bins.held_out].sum(axis=(1, 2)),
            "period_hits": hits,
            "period_predicted": predicted,
            "confusion": arrays["confusion"] if arrays["confusion"].size else None,
        }
        if "costs" in arrays:
            gathered["cost"] = self.score("cost", arrays, bins)
            gathered["period_cost"] = ratio(bins.by_period(arrays["costs"]), bins.period_rows)
        if bins.schedule.drifts and bins.whole:
            accuracy = around_drifts(arrays["hits"].sum(axis=2), bins)
            gathered["drift_loss"] = (accuracy.before - accuracy.soon_after).mean(axis=1)
            gathered["drift_window_accuracy"] = accuracy.windows
        return gathered

    def gather_shared(self, arrays: State, bins: Bins) -> Figures:
        return window_rows(bins)

    def finish(self, cells: Gathered, baselines: Mapping[str, Gathered]) -> Figures:
        counts = dict(cells.figures)
        _, right = counts.pop("right")
        _, held = counts.pop("held")
        _, hits = counts["hits"]
        _, predicted = counts["predicted"]
        support = cells.so_far(cells.support)
        accuracies = [_accuracy_on_same_rows(baselines[name], cells, support.sum(axis=-1)) for name in BASELINES]
        positive = np.array([positive_mask(label, support.shape[-1]) for label in cells.positives])
        totals = Counts(hits, predicted, support, accuracies[0], accuracies[1], positive[:, None, None])
        has_run = np.arange(right.shape[-1]) < cells.reached[..., None]
        period_rows = cells.support.sum(axis=3)[:, None] * has_run
        return {
            **{name: ((), formula(totals)) for name, formula in FORMULAS.items()},
            "holdout_accuracy": ((), ratio(held, cells.held_rows[:, None] * cells.finished)),
            "recall": (("label",), ratio(hits, support)),
            "precision": (("label",), ratio(hits, predicted)),
            "period_accuracy": (("period",), ratio(right, period_rows)),
            **counts,
        }

    def of_baselines(self, name: str) -> bool:
        return name in ("period_hits", "period_predicted") or super().of_baselines(name)

    def score(self, metric: str, arrays: State, bins: Bins) -> np.ndarray:
        support = bins.period_support.sum(axis=0)
        if metric == "cost":
            return ratio(bins.total(arrays["costs"]), support.sum())
        hits = bins.total(arrays["hits"])
        predicted = bins.total(arrays["predicted"])
        return FORMULAS[metric](Counts(hits, predicted, support, positive=positive_mask(bins.positive, len(support))))

    def price(self, schema: Schema, periods: int) -> Price:
        classes = len(schema.classes)
        memory = 4 * classes * (2 * periods + classes)
        return Price(memory=memory, counts=classes * (2 * periods + min(classes, 100)), figures=periods)


def _accuracy_on_same_rows(baseline: Gathered, cells: Gathered, rows: np.ndarray) -> np.ndarray:
    """For each cell, the baseline's accuracy on the rows that the cell has run."""
    _, right = baseline.figures["right"]
    return ratio(cells.so_far(right[:, 0]), rows * baseline.finished)

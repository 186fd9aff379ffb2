"""Scoring probabilities: log loss, Brier score, AUC, average precision and their curves, in fixed memory.

A lane is one class of one setting, set against the rest. With two classes, only the second has a lane. A lane's rows
wait in a batch, where a period that fits is scored exactly, and then go into sketches. Batches follow the periods and
never the chunks, so the results do too.
"""

import copy
import math
from collections.abc import Sequence

import numpy as np

from learners.bank import State
from learners.compiled.floats import bits_of, float_of
from learners.compiled.jit import inline, kernel
from learners.compiled.simd import aligned_zeros
from learners.compiled.sorting import COLUMNS, merge_runs
from orchestrator.evaluation.metrics import CALIBRATION_BINS, CLIP, CURVE_POINTS, ratio
from orchestrator.evaluation.schedule import Schedule
from orchestrator.evaluation.sketch import (
    CAPACITY,
    KEY,
    OTHERS,
    OWN,
    WEIGHT,
    absorb,
    areas,
    merge,
    probability_of,
    summarize,
)

BATCH = 2048  # rows
AUC, PRECISION, LOG_LOSS, BRIER = range(4)
_BY_PERIOD = ("period_auc", "period_average_precision", "period_log_loss", "period_brier")  # the last two are sums
_TRUE, _TRUE_BEFORE, _FALSE_BEFORE, _BELOW, _PRECISIONS, _SQUARES, _PRODUCT, _LOSS = range(0, 8 * COLUMNS, COLUMNS)


class ProbabilityScores:
    """Keeps a pair of sketches for each lane and each stretch between two splits, and one more for a long period."""

    def __init__(self, settings: int, classes: int, schedule: Schedule) -> None:
        self.settings, self.classes, self.lanes = settings, classes, classes if classes > 2 else 1
        self.period_ends, self.splits = np.append(schedule.period_starts[1:], schedule.rows), schedule.splits
        self.period = 0  # the open one
        self.longest = schedule.period_rows or -(-schedule.rows // schedule.periods)  # the most rows of any
        self.by_period = np.zeros((settings, schedule.periods, 4))
        self.batch = aligned_zeros(-(-settings * self.lanes // COLUMNS), BATCH + 1, COLUMNS, dtype=np.int64)
        self.bounds, self.waiting = [0], 0  # of the batch's sorted runs; and its rows, sorted or not
        self.sizes = np.zeros((len(self.splits) + 2, settings, self.lanes, 2), np.int64)
        self.sketches = np.zeros((*self.sizes.shape, CAPACITY, 2), np.int64)
        self.scratch = np.zeros((5, max(len(self.sizes) * CAPACITY, BATCH + CAPACITY + 1), 2), np.int64)

    def add(self, probabilities: np.ndarray, truth: np.ndarray, rows: np.ndarray) -> None:
        """Take the events whose truth is not -1. They show these rows, in rising order."""
        events = np.flatnonzero(truth >= 0)
        probabilities = np.ascontiguousarray(probabilities).reshape(len(truth), -1)
        classes = np.arange(self.classes).repeat(self.settings)[-self.lanes * self.settings :]  # of each lane
        while len(events):
            self.reach(rows[events[0]])
            if self.waiting == BATCH:
                self._sort()
                self._empty(-1)
            taken = min(BATCH - self.waiting, int(np.searchsorted(rows[events], self.period_ends[self.period])))
            _collect(probabilities, events[:taken], truth, classes, self.waiting, self.batch)
            events, self.waiting = events[taken:], self.waiting + taken

    def reach(self, row: int) -> None:
        """Close the periods that end at or before this row."""
        while self.period < len(self.period_ends) and self.period_ends[self.period] <= row:
            self._sort()
            stretch = self._stretch
            if self.longest > BATCH:
                self._empty(-1)
                _close(self.sketches, self.sizes, stretch, self.scratch[0], self.by_period[:, self.period])
            self.period += 1
            if self.waiting + self.longest > BATCH or self._stretch != stretch:
                self._empty(stretch)

    def summary(self) -> State:
        """What a part stores of the closed periods, with the settings as the first axis."""
        if len(self.bounds) > 1:  # some of them still wait, and must go on waiting
            emptied = copy.deepcopy(self)
            emptied._empty(self._stretch)
            return emptied.summary()
        stretches, settings = len(self.splits) + 1, self.settings
        by_range = np.zeros((settings, self.lanes, 2 * stretches, 2))
        curves = np.full((settings, self.lanes, 2, CURVE_POINTS), np.nan)
        calibration, steps = np.zeros((settings, CALIBRATION_BINS, 3)), np.zeros((self.scratch.shape[1], 3))
        _summarize(self.sketches[:-1], self.sizes[:-1], self.scratch, steps, by_range, curves, calibration)
        whole, mirrored = by_range[:, :, stretches - 1], by_range[:, :, -1]
        means = _mean_of_defined(by_range)
        arrays = {name: self.by_period[..., n].astype("f4") for n, name in enumerate(_BY_PERIOD)}
        for n, name in (AUC, "auc"), (PRECISION, "average_precision"):
            by_class = whole if self.classes > 2 else np.hstack([mirrored, whole])[:, : self.classes]
            arrays |= {name: means[:, stretches - 1, n], f"class_{name}": by_class[..., n]}
            arrays |= {f"prefix_{name}": means[:, : stretches - 1, n], f"rest_{name}": means[:, stretches:-1, n]}
        arrays["roc_curve"], arrays["precision_recall_curve"] = _mean_of_defined(curves).swapaxes(0, 1).astype("f4")
        arrays["calibration_rows"] = calibration[..., 0].astype("f4")
        for n, name in (1, "calibration_predicted"), (2, "calibration_observed"):
            arrays[name] = ratio(calibration[..., n], calibration[..., 0]).astype("f4")
        for array in arrays.values():
            array[np.isnan(self.by_period[..., BRIER]).any(axis=1)] = np.nan  # the settings that gave no probabilities
        return arrays

    def get_state(self) -> list[State]:
        used = np.arange(CAPACITY) < self.sizes[..., None]
        shared = {"period": np.array(self.period), "bounds": np.array(self.bounds)}
        return [
            shared
            | {"by_period": self.by_period[i, : self.period + 1].copy(), "batch": self.batch[self._waiting_of(i)]}
            | {"sizes": self.sizes[:, i].copy(), "points": self.sketches[:, i][used[:, i]]}
            for i in range(self.settings)
        ]

    def set_state(self, states: Sequence[State]) -> None:
        first = states[0]
        self.period, self.bounds, self.waiting = int(first["period"]), first["bounds"].tolist(), first["batch"].shape[1]
        for i, state in enumerate(states):
            self.by_period[i, : self.period + 1], self.batch[self._waiting_of(i)] = state["by_period"], state["batch"]
            self.sizes[:, i] = 0
            self.sizes[[*range(len(state["sizes"]) - 1), -1], i] = state[
                "sizes"
            ]  # a shorter stream had fewer stretches
            self.sketches[:, i][np.arange(CAPACITY) < self.sizes[:, i, ..., None]] = state["points"]

    @property
    def _stretch(self) -> int:
        """That of the open period. The end of the stream starts one too."""
        return int(np.searchsorted(self.splits, self.period, "right")) + (self.period == len(self.period_ends))

    def _waiting_of(self, i: int) -> tuple[np.ndarray, slice, np.ndarray]:
        """Where a setting's waiting rows lie, as lanes by rows."""
        tiles, columns = np.divmod(i + self.settings * np.arange(self.lanes), COLUMNS)
        return tiles, slice(self.waiting), columns

    def _sort(self) -> None:
        """Make a run of the unsorted rows, and score it."""
        start = self.bounds[-1]
        merge_runs(self.batch, np.arange(start, self.waiting + 1))
        figures: np.ndarray = np.empty((len(self.batch) * COLUMNS, 4))
        _score_run(self.batch, start, self.waiting, self.lanes == 1, np.empty(8 * COLUMNS), figures)
        figures = figures[: self.lanes * self.settings].reshape(self.lanes, self.settings, 4)
        figures[np.isnan(figures[..., AUC]), PRECISION] = np.nan
        self.by_period[:, self.period, :LOG_LOSS] = _mean_of_defined(figures[..., :LOG_LOSS].swapaxes(0, 1))
        self.by_period[:, self.period, LOG_LOSS:] += figures[..., LOG_LOSS:].sum(axis=0)
        self.bounds += [self.waiting] * (self.waiting > start)

    def _empty(self, stretch: int) -> None:
        """Move the sorted rows to the sketches of a stretch, or with -1 to those of the open period."""
        if rows := self.bounds[-1]:
            merge_runs(self.batch, np.array(self.bounds))
            keys = np.empty((2, rows + 1), np.int64)
            _sketch(self.batch, rows, self.sketches[stretch], self.sizes[stretch], keys, self.scratch)
        self.bounds, self.waiting = [0], 0


def _mean_of_defined(by_lane: np.ndarray) -> np.ndarray:
    return ratio(np.nansum(by_lane, axis=1), (~np.isnan(by_lane)).sum(axis=1))


@kernel
def _collect(
    probabilities: np.ndarray, events: np.ndarray, truth: np.ndarray, classes: np.ndarray, at: int, batch: np.ndarray
) -> None:
    """Put each probability in the batch as one number: its bits, then whether the row is of its lane's class.

    A NaN comes out negative.
    """
    skipped = np.uint64(probabilities.shape[1] - len(classes))
    for start in range(0, len(events), 64):  # as many rows as stay in the cache while their lanes are read
        for tile in range(len(batch)):
            first, out = np.uint64(tile * COLUMNS), batch[tile]
            width = np.uint64(min(COLUMNS, len(classes) - tile * COLUMNS))
            for n in range(start, min(start + 64, len(events))):
                t, row = np.uint64(events[n]), np.uint64(at + n)
                label = truth[t]
                for i in range(width):
                    out[row, i] = bits_of(probabilities[t, skipped + first + i]) << 1 | (label == classes[first + i])


@kernel
def _score_run(batch: np.ndarray, start: int, stop: int, binary: bool, sums: np.ndarray, figures: np.ndarray) -> None:
    """Write each lane's areas and summed losses for these sorted rows. `sums` is scratch, for a tile's columns."""
    for tile in range(len(batch)):
        sums[:], sums[_PRODUCT : _PRODUCT + COLUMNS] = 0, 1
        for n in range(stop - 1, start - 1, -1):
            _add_row(batch[tile, n], batch[tile, max(n - 1, start)], stop - n, n == start, 1.0 * binary, sums)
            if n % 16 == 0 or n == start:  # before a product of probabilities can vanish
                for i in range(COLUMNS):
                    if sums[_PRODUCT + i] < 1e-60 or n == start:
                        sums[_LOSS + i] -= math.log(sums[_PRODUCT + i])
                        sums[_PRODUCT + i] = 1
        for i in range(COLUMNS):
            out, absent = figures[tile * COLUMNS + i], stop > start and batch[tile, start, i] < 0
            out[AUC] = 1 - sums[_BELOW + i] / (2 * sums[_TRUE + i] * sums[_FALSE_BEFORE + i])
            out[PRECISION] = sums[_PRECISIONS + i] / sums[_TRUE + i]
            out[LOG_LOSS], out[BRIER] = sums[_LOSS + i], np.nan if absent else sums[_SQUARES + i]


@inline
def _add_row(keys: np.ndarray, following: np.ndarray, seen: int, last: bool, binary: float, sums: np.ndarray) -> None:
    """One step down each column, without branches. The areas grow where a run of equal probabilities ends."""
    share = 1 / seen
    for i in range(len(keys)):
        probability, own = float_of(keys[i] >> 1), 1.0 if keys[i] & 1 else 0.0
        sums[_SQUARES + i] += (probability - own) ** 2
        likelihood = probability if keys[i] & 1 else 1 - binary * probability
        sums[_PRODUCT + i] *= likelihood if likelihood > CLIP else CLIP
        true, ends = sums[_TRUE + i] + own, 1.0 if last | (keys[i] | 1 != following[i] | 1) else 0.0
        added, false_before = ends * (true - sums[_TRUE_BEFORE + i]), sums[_FALSE_BEFORE + i]
        sums[_PRECISIONS + i] += added * true * share
        sums[_BELOW + i] += added * (seen - true + false_before)
        sums[_TRUE + i], sums[_TRUE_BEFORE + i] = true, sums[_TRUE_BEFORE + i] + added
        sums[_FALSE_BEFORE + i] = false_before + ends * (seen - true - false_before)


@kernel
def _sketch(
    batch: np.ndarray, rows: int, pairs: np.ndarray, sizes: np.ndarray, keys: np.ndarray, scratch: np.ndarray
) -> None:
    """Add the first rows of the batch, which are sorted, to each lane's pair of sketches."""
    settings, lanes, _ = sizes.shape
    for place in range(lanes * settings):
        column, (lane, i) = batch[place // COLUMNS, :, place % COLUMNS], divmod(place, settings)
        others = own = np.uint64(0)
        for n in range(rows - 1, -1, -1):
            key = max(column[np.uint64(n)], 0)
            keys[OTHERS, others] = keys[OWN, own] = key >> 1
            others, own = others + np.uint64(~key & 1), own + np.uint64(key & 1)
        for side in range(2):
            points = scratch[0, : summarize(keys[side, : own if side == OWN else others], scratch[0])]
            sizes[i, lane, side] = absorb(pairs[i, lane, side], sizes[i, lane, side], points, scratch[1])


@kernel
def _close(sketches: np.ndarray, sizes: np.ndarray, stretch: int, scratch: np.ndarray, figures: np.ndarray) -> None:
    """Put the areas of a long period in each setting's figures, and move its sketches to those of its stretch."""
    _, settings, lanes, _ = sizes.shape
    for i in range(settings):
        auc, precision, defined = 0.0, 0.0, 0
        for lane in range(lanes):
            pair, counts = sketches[-1, i, lane], sizes[-1, i, lane]
            found = areas(pair[OWN, : counts[OWN]], pair[OTHERS, : counts[OTHERS]], figures[:0])
            if not math.isnan(found[AUC]):
                auc, precision, defined = auc + found[AUC], precision + found[PRECISION], defined + 1
            for side in range(2):
                kept, size = sketches[stretch, i, lane, side], sizes[stretch, i, lane, side]
                sizes[stretch, i, lane, side], counts[side] = absorb(kept, size, pair[side, : counts[side]], scratch), 0
        figures[i, AUC], figures[i, PRECISION] = auc / defined, precision / defined


@inline
def _join(pair: np.ndarray, sizes: np.ndarray, counts: tuple[int, int], scratch: np.ndarray) -> tuple[int, int]:
    """Add a pair of sketches, with no loss, to the pair of these sizes at the start of `scratch`."""
    for side in range(2):
        for n in range(merge(scratch[side, : counts[side]], pair[side, : sizes[side]], scratch[2])):
            scratch[side, n, KEY], scratch[side, n, WEIGHT] = scratch[2, n, KEY], scratch[2, n, WEIGHT]
    return counts[OTHERS] + sizes[OTHERS], counts[OWN] + sizes[OWN]


@kernel
def _summarize(
    sketches: np.ndarray,
    sizes: np.ndarray,
    scratch: np.ndarray,
    steps: np.ndarray,
    by_range: np.ndarray,
    curves: np.ndarray,
    calibration: np.ndarray,
) -> None:
    """The areas up to each split, for the whole stream, from each split on, and last for the lane's other classes."""
    stretches, settings, lanes, _ = sizes.shape
    for i in range(settings):
        for lane in range(lanes):
            out, counts, count = by_range[i, lane], (np.int64(0), np.int64(0)), 0
            for s in range(stretches - 1, 0, -1):
                counts = _join(sketches[s, i, lane], sizes[s, i, lane], counts, scratch)
                found = areas(scratch[OWN, : counts[OWN]], scratch[OTHERS, : counts[OTHERS]], steps[:0])
                out[stretches + s - 1, AUC], out[stretches + s - 1, PRECISION] = found[0], found[1]
            counts = np.int64(0), np.int64(0)
            for s in range(stretches):
                counts = _join(sketches[s, i, lane], sizes[s, i, lane], counts, scratch)
                found = areas(scratch[OWN, : counts[OWN]], scratch[OTHERS, : counts[OTHERS]], steps)
                out[s, AUC], out[s, PRECISION], count = found
            negatives = 0.0
            for side in range(2):
                for n in range(counts[side]):
                    key, weight = scratch[side, n, KEY], abs(scratch[side, n, WEIGHT])
                    probability = probability_of(key)
                    at = calibration[i, min(int(probability * CALIBRATION_BINS), CALIBRATION_BINS - 1)]
                    at[0], at[1], at[2] = at[0] + weight, at[1] + weight * probability, at[2] + weight * side
                    negatives += weight * (side == OTHERS)
                    mirror = scratch[3 + side, counts[side] - 1 - n]
                    mirror[KEY], mirror[WEIGHT] = -key, scratch[side, n, WEIGHT]
            if count:
                _trace_curves(steps[:count], negatives, curves[i, lane])
            found = areas(scratch[3 + OTHERS, : counts[OTHERS]], scratch[3 + OWN, : counts[OWN]], steps[:0])
            out[-1, AUC], out[-1, PRECISION] = found[0], found[1]


@inline
def _trace_curves(steps: np.ndarray, negatives: float, curves: np.ndarray) -> None:
    """Recall at each false-positive rate, and precision at each recall. Those are `metrics.CURVE_POINTS`."""
    positives, roc, precise = steps[-1, 0], 0, 0
    for n in range(CURVE_POINTS):
        share = n / (CURVE_POINTS - 1)
        false = share * share * negatives
        while roc < len(steps) and steps[roc, 1] <= false:
            roc += 1
        true = steps[roc - 1, 0] if roc else 0.0
        if roc < len(steps) and steps[roc, 1] - steps[roc, 2] < false:  # within a tie, the curve is a straight line
            true += (steps[roc, 0] - true) * (1 - (steps[roc, 1] - false) / steps[roc, 2])
        while steps[precise, 0] < share * positives:
            precise += 1
        curves[0, n], curves[1, n] = true / positives, steps[precise, 0] / (steps[precise, 0] + steps[precise, 1])

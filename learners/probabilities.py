"""Turning class scores into probabilities. Each kind of bank names the link that suits its scores."""

import math
from pathlib import Path

import numpy as np

from learners.compiled.floats import exp
from learners.compiled.jit import inline, kernel
from learners.decision import winner
from learners.gpu import DeviceArray, cupy, launch

SOURCE = Path(__file__).with_name("probabilities.cu")
# A link makes a weight of each score, and the weights are then divided by their sum.
VOTES = 0  # the score itself
MARGIN = 1  # of the second of two classes, whose odds are e to that
SIGMOID = 2  # for units that each set one class against the rest
SOFT_CLIP = 3  # for outputs that aim at 0 and 1: the output, bent smoothly so that it stays above 0
_SHARPNESS = 20.0  # of that bend
_STEP = 2.0**-24  # to which those outputs are rounded, since their last digits depend on the shape of a matrix product
_JUST_BELOW = 1 - 2.0**-40


def from_scores(link: int, scores: np.ndarray, predictions: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Probabilities, written to the start of `out`. Both it and the scores are events by classes by settings.

    With no weight at all, as before the first label or after diverging, the classes are equally likely. The predicted
    class is always the first of those with the highest probability.
    """
    if link == MARGIN:
        _from_margins(scores, np.empty(scores.shape[2]), out)
    else:
        _link(link, scores, predictions, np.empty((2, scores.shape[2])), out)
    return out[: len(scores)]


def from_device_scores(link: int, scores: DeviceArray, predictions: DeviceArray) -> DeviceArray:
    """The probabilities that `from_scores` gives, on a GPU."""
    out = cupy().empty(scores.shape, np.float64)
    launch(SOURCE, f"weigh_{scores.dtype}", predictions.size, link, scores, predictions, *scores.shape, out)
    return out


@inline
def softmax(p: np.ndarray) -> None:
    """Turn log odds into probabilities, in place."""
    highest = p[winner(p)]
    total = 0.0
    for c in range(len(p)):
        p[c] = exp(p[c] - highest)
        total += p[c]
    for c in range(len(p)):
        p[c] /= total


@inline
def _weigh(link: int, scores: np.ndarray, weights: np.ndarray) -> None:
    """Turn one class's scores into weights, by the link."""
    if link == VOTES:
        for i in range(len(scores)):
            weights[i] = scores[i]
    elif link == SIGMOID:
        for i in range(len(scores)):
            weights[i] = 1 / (1 + exp(-np.float64(scores[i])))
    else:
        for i in range(len(scores)):
            steep = _SHARPNESS * np.rint(scores[i] / _STEP) * _STEP
            weights[i] = max(steep, 0.0) + math.log1p(exp(-abs(steep)))


@kernel
def _link(link: int, scores: np.ndarray, predictions: np.ndarray, scratch: np.ndarray, out: np.ndarray) -> None:
    events, classes, settings = scores.shape
    top = scratch[0]
    total = scratch[1]
    for t in range(events):
        chosen = predictions[t]
        for k in range(classes):
            _weigh(link, scores[t, k], out[t, k])
        for i in range(settings):
            top[i] = out[t, np.uint32(chosen[i]), i]
            total[i] = 0.0
        for k in range(classes):
            weights = out[t, k]
            for i in range(settings):
                sound = (top[i] > 0) & (top[i] < 1e300)
                weight = (weights[i] if weights[i] > 0 else 0.0) if sound else 1.0
                most = (top[i] if sound else 1.0) * (_JUST_BELOW if k < chosen[i] else 1.0)
                weights[i] = weight if weight < most else most
                total[i] += weights[i]
        for k in range(classes):
            weights = out[t, k]
            for i in range(settings):
                weights[i] /= total[i]


@kernel
def _from_margins(scores: np.ndarray, odds: np.ndarray, out: np.ndarray) -> None:
    """Write two classes' probabilities, from the margins of the second."""
    for t in range(len(scores)):
        margins = scores[t, 1]
        for i in range(len(margins)):
            margin = np.float64(margins[i])
            lower = exp(-abs(margin) if margin == margin else 0.0)  # the odds of the less likely class
            odds[i] = _JUST_BELOW if (lower > _JUST_BELOW) & (margin > 0) else lower
        for k in range(2):
            probabilities = out[t, k]
            for i in range(len(margins)):
                likelier = (margins[i] > 0) == (k == 1)
                weight = 1.0 if likelier else odds[i]
                probabilities[i] = weight / (1 + odds[i])


def sigmoid_units(classes: int) -> int:
    """The link for sigmoid units. With two classes one unit stands for both, and the first class scores 0."""
    return MARGIN if classes == 2 else SIGMOID

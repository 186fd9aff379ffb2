"""The parts of a softmax over weighted votes that learns by AdaGrad. The package's docstring has the formulas.

A parameter is a pair: its value, and its summed squared gradients.
"""

import math

import numpy as np

from learners.compiled.jit import inline

FIRST_WEIGHTS = 4.0  # of all voters' probabilities together
CORRECTION_STEP = 0.2  # of the weights' step
_FLOOR = 0.01  # under the squared gradients


@inline
def add_weighted(votes: np.ndarray, weights: np.ndarray, p: np.ndarray) -> None:
    """Add each row of votes to p, times its weight."""
    for j in range(len(votes)):
        for c in range(len(p)):
            p[c] += weights[j] * votes[j, c]


@inline
def adagrad_step(parameter: np.ndarray, gradient: float, step: float, fade: float) -> None:
    parameter[1] = fade * parameter[1] + gradient * gradient
    parameter[0] += step * gradient / math.sqrt(parameter[1] + _FLOOR)


@inline
def learn_weights(votes: np.ndarray, weights: np.ndarray, errors: np.ndarray, step: float, fade: float) -> None:
    """Take a step on the weight of each row of votes. `weights` has the values, and then the squared gradients."""
    for j in range(len(votes)):
        gradient = 0.0
        for c in range(len(errors)):
            gradient += errors[c] * votes[j, c]
        adagrad_step(weights[:, j], gradient, step, fade)

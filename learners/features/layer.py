"""The random layer: fixed neurons, drawn one by one so that a small layer is the start of any larger one."""

from collections.abc import Iterator

import numpy as np

from learners.bank import State
from learners.compiled.jit import kernel
from learners.compiled.simd import (
    LANES,
    TILE,
    add_products,
    aligned_zeros,
    at_least,
    at_most,
    exp,
    fill_tile,
    load,
    round_up,
    sigmoid,
    splat,
    store,
    store_tile,
)
from learners.features import ACTIVATIONS
from learners.randomness import random_state

SIGMOID, RELU, RELU_INC, RBF = range(4)
_DEVIATIONS = {"sigmoid": (0.9, 0.2), "relu": (1.0, 0.1), "relu-inc": (1.0, 0.0), "rbf": (1.0, 0.0)}


def draw_neurons(
    activation: str, inputs: int, neurons: int, seed: int, draw: int = 0
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Weights (or RBF centres) and biases, for 16 neurons at a time, until there are at least `neurons`."""
    random = random_state(seed, f"layer {draw}" if draw else "layer")
    weight, bias = _DEVIATIONS[activation]
    for _ in range(0, neurons, LANES):
        table = random.standard_normal((LANES, inputs + 1))
        yield (weight * table[:, :-1]).astype(np.float32), (bias * table[:, -1]).astype(np.float32)


class RandomLayer:
    """Fixed random neurons. Each activation starts from w.x + b, which for RBF centre c is 2c.x - |c|^2."""

    def __init__(
        self, activation: str, inputs: int, neurons: int, seed: int, gamma: float = 0.0, bias: bool = True
    ) -> None:
        self.kind = ACTIVATIONS.index(activation)
        self.gamma = gamma
        self._fill(inputs, neurons, draw_neurons(activation, inputs, neurons, seed), bias)

    def load(self, weights: np.ndarray, biases: np.ndarray) -> None:
        """Take other neurons, as `draw_neurons` gives them."""
        pieces = ((weights[j : j + LANES], biases[j : j + LANES]) for j in range(0, len(biases), LANES))
        self._fill(weights.shape[1], len(biases), pieces)

    def _fill(
        self, inputs: int, neurons: int, pieces: Iterator[tuple[np.ndarray, np.ndarray]], bias: bool = True
    ) -> None:
        self.neurons = neurons
        width = round_up(neurons, LANES)
        self.weights = aligned_zeros(width // LANES, inputs, LANES)
        self.biases = aligned_zeros(width)
        for i, (weights, biases) in enumerate(pieces):
            if self.kind == RBF:
                biases = -np.square(weights, dtype=np.float64).sum(axis=1)
                weights = 2 * weights
            self.weights[i, :, : len(biases)] = weights.T
            self.biases[i * LANES :][: len(biases)] = biases * bias
        self.means = np.zeros(width)  # of each neuron's a, for relu-inc
        self.count = np.zeros(1)

    def transform(self, x: np.ndarray, new: np.ndarray) -> np.ndarray:
        """Float32 outputs, rows by neurons. The last few columns are padding."""
        padded = np.zeros((round_up(len(x), TILE), x.shape[1]), np.float32)
        padded[: len(x)] = x
        z = np.empty((len(padded), len(self.biases)), np.float32)
        project(padded, self.weights, self.biases, z)
        activate(z, padded, new, self.kind, self.gamma, self.means, self.count)
        return z[: len(x)]

    def get_state(self) -> State:
        return {"layer_means": self.means[: self.neurons].copy(), "layer_count": self.count.copy()}

    def set_state(self, state: State) -> None:
        self.means[: self.neurons] = state["layer_means"][: self.neurons]
        self.count[:] = state["layer_count"]


@kernel
def project(x: np.ndarray, weights: np.ndarray, biases: np.ndarray, z: np.ndarray) -> None:
    """Write w.x + b for each row and neuron into z."""
    inputs = x.shape[1]
    width = z.shape[1]
    for j in range(0, width, LANES):
        for t in range(0, len(x), TILE):
            tile = add_products(
                fill_tile(load(biases, j)), inputs, x, t * inputs, inputs, 1, weights, j * inputs, LANES
            )
            store_tile(z, t * width + j, width, tile)


@kernel
def activate(
    z: np.ndarray, x: np.ndarray, new: np.ndarray, kind: int, gamma: float, means: np.ndarray, count: np.ndarray
) -> None:
    """Apply the activation to z in place. For relu-inc, new rows also update the neurons' means."""
    width = z.shape[1]
    for t in range(len(new)):
        vectors = range(t * width, (t + 1) * width, LANES)
        if kind == SIGMOID:
            for i in vectors:
                store(z, i, sigmoid(load(z, i)))
        elif kind == RELU:
            for i in vectors:
                store(z, i, at_least(load(z, i), splat(0.0)))
        elif kind == RELU_INC:
            if new[t]:
                count[0] += 1
                step = 1 / count[0]
                for j in range(width):
                    means[j] += (z[t, j] - means[j]) * step
            for j in range(width):
                z[t, j] = max(z[t, j], np.float32(means[j]))
        else:
            length = 0.0
            for value in x[t]:
                length += np.float64(value) * value
            for i in vectors:
                store(z, i, exp(splat(gamma) * at_most(load(z, i) - splat(length), splat(0.0))))

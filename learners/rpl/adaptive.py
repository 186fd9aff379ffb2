"""A random projection learner whose layer grows, and sheds or replaces neurons, as the stream goes."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from learners.bank import Chunk, Record, State
from learners.compiled.jit import kernel
from learners.compiled.simd import LANES, fma, load, round_up, splat, store, total
from learners.compiled.subnormals import SubnormalsFlushed
from learners.decision import winner
from learners.drift.adwin import SIZE, rises
from learners.features import one_hot_widths
from learners.features.layer import RandomLayer, draw_neurons
from learners.features.scaler import Scaler
from learners.params import Setting
from learners.probabilities import sigmoid_units
from learners.rpl import momentum_of, unit_count
from learners.schema import Schema
from learners.scores import SCORES_AT_ONCE, ScoringBank
from learners.stopwatch import Stopwatch

MATURE = 2  # reviews that a new neuron sits out
LABELS, DRAWS = range(2)  # since the last review; of new neurons
_PER_NEURON = ("layer_weights", "layer_biases", "ages", "weights", "velocities", "moments")
_OUTPUTS_AT_ONCE = 2**16


class AdaptiveBank(ScoringBank):
    """`rpl` with a layer that adapts. The paper names this as future work, and the design is ours.

    Settings share only the scaler, since each has its own layer.
    """

    def __init__(self, settings: Sequence[Setting], schema: Schema, seed: int) -> None:
        super().__init__(settings, schema, seed)
        self.scaler = Scaler(one_hot_widths(schema), settings[0]["scale"])
        self.link = sigmoid_units(len(schema.classes))
        self.networks = [Network(setting, schema, seed) for setting in settings]
        self.stopwatch = Stopwatch(len(settings))

    def score_chunk(self, chunk: Chunk) -> Iterator[tuple[slice, np.ndarray]]:
        x = self.scaler.transform(chunk.x, chunk.observed)
        count = len(self.networks)
        classes = len(self.schema.classes)
        widths, alarms = np.zeros((2, count, len(chunk)), np.int32)
        for piece in chunk.pieces(8 * SCORES_AT_ONCE // (count * classes)):
            margins = np.zeros((count, len(x[piece]), classes))
            with SubnormalsFlushed():
                for i, network in self.stopwatch.each(self.networks):
                    outputs = margins[i], widths[i, piece], alarms[i, piece]
                    network.advance(x[piece], chunk.y[piece], chunk.labelled[piece], *outputs)
            yield piece, np.ascontiguousarray(margins.transpose(1, 2, 0))
        everywhere = np.arange(len(chunk))
        new = np.flatnonzero(chunk.new)
        self.records = [
            Record("width", new, widths.T[new].astype(float)),
            Record("alarms", everywhere, alarms.T.astype(float)),
        ]

    def statistics(self) -> list[np.ndarray]:
        return [self.scaler.statistics]

    def get_state(self) -> list[State]:
        shared = self.scaler.get_state()
        return [shared | {name: array.copy() for name, array in network.state.items()} for network in self.networks]

    def set_state(self, states: Sequence[State]) -> None:
        self.scaler.set_state(states[0])
        for network, state in zip(self.networks, states, strict=True):
            network.state = {name: state[name].copy() for name in network.state}
            network.load_layer()

    def diverged(self) -> np.ndarray:
        return np.array([not np.isfinite(network.state["weights"]).all() for network in self.networks])

    def take_seconds(self, costs: np.ndarray) -> np.ndarray:
        return self.stopwatch.take()


class Network:
    """One setting's layer and units. The arrays of _PER_NEURON end with the neurons, the last three padded."""

    def __init__(self, setting: Setting, schema: Schema, seed: int) -> None:
        self.setting = setting
        self.inputs = schema.inputs
        self.seed = seed
        self.layer = RandomLayer(setting["activation"], self.inputs, 1, seed, setting.get("gamma", 0.0))
        self.least = min(setting["neurons"], setting["max_neurons"])
        units = unit_count(schema)
        shapes = (self.inputs, 0), (0,), (0,), (units, 0), (units, 0), (2, 0)
        self.state = {name: np.zeros(shape, np.float32) for name, shape in zip(_PER_NEURON, shapes, strict=True)}
        self.state |= {"bias": np.zeros((2, units)), "window": np.zeros(SIZE), "counters": np.zeros(2, np.int64)}
        self._reshape(np.arange(0), self.least)

    @property
    def width(self) -> int:
        return len(self.state["ages"])

    def advance(
        self,
        x: np.ndarray,
        y: np.ndarray,
        labelled: np.ndarray,
        out: np.ndarray,
        widths: np.ndarray,
        alarms: np.ndarray,
    ) -> None:
        """Score and learn some events, and write each one's margins, the layer's width and any alarm."""
        setting = self.setting
        state = self.state
        start = 0
        rules = setting["learning_rate"], momentum_of(setting), setting["loss"] == "squared", setting["delta"]
        while start < len(y):
            left = setting["interval"] - int(state["counters"][LABELS])
            rows = slice(start, start + min(max(left, 48), _OUTPUTS_AT_ONCE // self.width + 1))
            z = self.layer.transform(x[rows], np.zeros(len(y[rows]), bool))
            z[:, self.width :] = 0
            arrays = state["weights"], state["velocities"], state["moments"], state["bias"], state["window"]
            events = z, y[rows], labelled[rows]
            done, labels, alarm = _train(*events, left, rules, arrays, out[rows])
            widths[start : start + done] = self.width
            alarms[start + done - 1] = alarm
            state["counters"][LABELS] += labels
            start += done
            if labels == left:
                self._review()
            if alarm:
                added = min(math.ceil(setting["growth"] * self.width), setting["max_neurons"] - self.width)
                self._reshape(np.arange(self.width), added)

    def load_layer(self) -> None:
        self.layer.load(self.state["layer_weights"].T, self.state["layer_biases"])

    def _review(self) -> None:
        """Drop the mature neurons that move the margins least. The bias takes over their mean contribution."""
        state = self.state
        width = self.width
        seen = self.setting["interval"]
        means, squares = state["moments"][:, :width].astype(float) / seen
        weights = state["weights"][:, :width].astype(float)
        with np.errstate(all="ignore"):  # a setting may have diverged
            use = (squares - means**2) * np.square(weights).sum(axis=0)
            order = np.argsort(use, kind="stable")
            dropped = order[state["ages"][order] >= MATURE][: math.ceil(self.setting["replace"] * width)]
            state["bias"][0] += (weights[:, dropped] * means[dropped]).sum(axis=1)
        state["ages"] += 1
        state["moments"][:] = 0
        state["counters"][LABELS] = 0
        self._reshape(np.setdiff1d(np.arange(width), dropped), max(0, self.least - (width - len(dropped))))

    def _reshape(self, kept: np.ndarray, added: int) -> None:
        """Keep some neurons and add new ones, which start with no weight. The first drawn are those of `rpl`."""
        state = self.state
        width = len(kept) + added
        for name in _PER_NEURON:
            size = round_up(width, LANES) if name in _PER_NEURON[3:] else width
            old = state[name]
            state[name] = np.zeros((*state[name].shape[:-1], size), np.float32)
            state[name][..., : len(kept)] = old[..., kept]
        if added:
            drawn = draw_neurons(
                self.setting["activation"], self.inputs, added, self.seed, int(state["counters"][DRAWS])
            )
            weights, biases = (np.concatenate(pieces)[:added] for pieces in zip(*drawn, strict=True))
            state["layer_weights"][:, len(kept) :] = weights.T
            state["layer_biases"][len(kept) :] = biases
            state["counters"][DRAWS] += 1
        self.load_layer()


@kernel
def _train(
    z: np.ndarray,
    y: np.ndarray,
    labelled: np.ndarray,
    most_labels: int,
    rules: tuple[float, float, bool, float],
    arrays: tuple[np.ndarray, ...],
    scores: np.ndarray,
) -> tuple[int, int, bool]:
    """Score and learn events until `most_labels` labels or an alarm. Returns the events, the labels and the alarm."""
    (rate, momentum, squared, delta) = rules
    (weights, velocities, moments, bias, window) = arrays
    units = len(weights)
    width = z.shape[1]
    first_class = 1 if units == 1 else 0
    labels = 0
    for t in range(len(y)):
        row = z[t]
        margins = scores[t, scores.shape[1] - units :]  # a lone unit stands for the last class
        for k in range(units):
            sums = splat(0.0)
            for j in range(0, width, LANES):
                sums = fma(load(weights, k * width + j), load(row, j), sums)
            margins[k] = total(sums) + bias[0, k]
        if not labelled[t]:
            continue
        for k in range(units):
            output = 1 / (1 + math.exp(-margins[k]))
            target = 1.0 if y[t] == first_class + k else 0.0
            slope = output * (1 - output) if squared else 1.0
            step = rate * (target - output) * slope
            bias[1, k] = momentum * bias[1, k] + step
            bias[0, k] += bias[1, k]
            for j in range(0, width, LANES):
                velocity = fma(splat(momentum), load(velocities, k * width + j), splat(step) * load(row, j))
                store(velocities, k * width + j, velocity)
                store(weights, k * width + j, load(weights, k * width + j) + velocity)
        for j in range(width):
            moments[0, j] += row[j]
            moments[1, j] += row[j] * row[j]
        labels += 1
        error = 1.0 if winner(scores[t]) != y[t] else 0.0
        alarm = rises(window, error, delta)
        if alarm or labels == most_labels:
            return t + 1, labels, alarm
    return len(y), labels, False

"""The CPU bank of the random projection learner: lays settings out in lanes for the kernel."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from learners.bank import Chunk, State
from learners.centring import Centred
from learners.compiled.simd import TILE, aligned_zeros, round_up
from learners.compiled.subnormals import SubnormalsFlushed
from learners.compiled.wide import LANES
from learners.features import one_hot_widths
from learners.features.layer import RandomLayer
from learners.features.scaler import Scaler
from learners.params import Setting
from learners.probabilities import sigmoid_units
from learners.rpl import kernel, momentum_of, unit_count
from learners.rpl.kernel import Groups, Packs, Scratch
from learners.rpl.slab import PANEL, RING
from learners.rpl.state import KEEPS_V, B, as_if_alone, lag_of
from learners.schema import Schema
from learners.scores import SCORES_AT_ONCE, ScoringBank

_OUTPUTS_AT_ONCE = 2**16  # layer outputs are made in pieces that stay in the cache


class RplBank(ScoringBank):
    """Settings with one activation, gamma and scale. They share the scaler, the layer and its Gram blocks."""

    def __init__(self, settings: Sequence[Setting], schema: Schema, seed: int) -> None:
        super().__init__(settings, schema, seed)
        first = settings[0]
        self.widths = np.array([setting["neurons"] + 1 for setting in settings])
        self.momenta = np.array([momentum_of(setting) for setting in settings], float)
        self.scaler = Scaler(one_hot_widths(schema), first["scale"])
        neurons = self.widths.max() - 1
        self.layer = RandomLayer(first["activation"], self.scaler.inputs, neurons, seed, first.get("gamma", 0.0))
        self.units = unit_count(schema)
        self.link = sigmoid_units(len(schema.classes))
        self.sparse = first["activation"] == "rbf"  # whose outputs vanish far from their centres
        self.ring = aligned_zeros(RING // PANEL, round_up(neurons + 1, TILE), PANEL)
        self.position = 0
        self.ring[:, 0] = 1
        shape = schema.outputs, len(settings)
        piece = min(_OUTPUTS_AT_ONCE // neurons, SCORES_AT_ONCE // math.prod(shape))
        self.scores = np.zeros((round_up(piece + 1, B), *shape), np.float32)
        self._lay_out(np.array([lag_of(momentum_of(setting), setting["neurons"]) for setting in settings]))

    def score_event(self, event: Chunk) -> np.ndarray:
        observed = event.observed
        x = self.scaler.transform(event.x, observed)
        self._advance(x, observed, event.y, event.labelled)
        return self.scores[:1]

    def score_chunk(self, chunk: Chunk) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield the units' margins as the scores. With two classes, the first has a margin of 0."""
        observed = chunk.observed
        x = self.scaler.transform(chunk.x, observed)
        start = 0
        while start < len(chunk):
            rows = slice(start, start + len(self.scores) - self.position % B)
            self._advance(x[rows], observed[rows], chunk.y[rows], chunk.labelled[rows])
            yield rows, self.scores[: len(x[rows])]
            start = rows.stop

    def _advance(self, x: np.ndarray, observed: np.ndarray, y: np.ndarray, labelled: np.ndarray) -> None:
        """Write the margins of some scaled rows to `scores`, and learn them."""
        with SubnormalsFlushed():
            z = self.layer.transform(x, observed)
            state = self.groups, self.packs, self.ring, self.position
            outputs = self.units, self.scratch, self.members, self.scores
            self.position = kernel.advance(z, y.astype(np.float32), labelled, *state, *outputs)

    def statistics(self) -> list[np.ndarray]:
        return [self.scaler.statistics, self.layer.means, self.layer.count]

    def get_state(self) -> list[State]:
        rows = self._last_rows(RING - B + self.position % B)
        recent = self.ring[rows // PANEL, : self.widths.max(), rows % PANEL].T
        shared = self.scaler.get_state() | self.layer.get_state() | {"recent": recent}
        return [shared | self._setting_state(i) for i in range(len(self.settings))]

    def set_state(self, states: Sequence[State]) -> None:
        widest = max(states, key=lambda state: len(state["recent"]))
        width = self.widths.max()
        self.scaler.set_state(widest)
        self.layer.set_state(widest)
        self.position = widest["recent"].shape[1] % B
        rows = self._last_rows(widest["recent"].shape[1])
        self.ring[rows // PANEL, :width, rows % PANEL] = widest["recent"][:width].T
        # A setting that comes from a GPU has no past steps to recall V from, and so keeps it.
        self._lay_out(np.array([KEEPS_V if "velocities" in s else s["steps"].shape[1] // B for s in states]))
        for i, state in enumerate(states):
            self.groups.steps[self._steps_of(i, state["steps"].shape[1])] = state["steps"]
            if self.lags[i] == KEEPS_V:
                self.packs.weights[self._weights_of(i)] = state["weights"]
                self.packs.velocities[self._weights_of(i)] = state["velocities"]
            else:
                self.packs.weights[self._weights_of(i)] = state["resting_weights"]

    def diverged(self) -> np.ndarray:
        steps = np.isfinite(self.groups.steps).all(axis=1).ravel()[self.places]
        finite = np.isfinite(self.packs.weights)
        finite[: len(self.packs.velocities)] &= np.isfinite(self.packs.velocities)
        weights = np.logical_and.reduceat(finite.reshape(-1, LANES), self.packs.offsets[:-1] // LANES).ravel()
        return ~(steps & weights[self.lanes]).all(axis=1)

    def state_bytes(self, states: Sequence[State]) -> np.ndarray:
        return super().state_bytes(list(map(as_if_alone, states, self.settings)))

    def _setting_state(self, i: int) -> State:
        index = self._weights_of(i)
        seen = self.position % B
        if self.lags[i] == KEEPS_V:
            state = {"weights": self.packs.weights[index], "velocities": self.packs.velocities[index]}
            return state | {"steps": self.groups.steps[self._steps_of(i, seen)]}
        steps = self.groups.steps[self._steps_of(i, self.lags[i] * B + seen)]
        return {"resting_weights": self.packs.weights[index], "steps": steps}

    def _last_rows(self, count: int) -> np.ndarray:
        """The places in the ring of the latest labelled rows, oldest first."""
        return np.arange(self.position - count, self.position) % RING

    def _weights_of(self, i: int) -> np.ndarray:
        """Where setting i's weights lie: units by inputs, the constant input first."""
        return self.first_weights[i, :, None] + np.arange(0, LANES * self.widths[i], LANES)

    def _steps_of(self, i: int, count: int) -> tuple[np.ndarray, ...]:
        """The index of setting i's latest steps."""
        vector, lane = np.divmod(self.places[i, :, None], LANES)
        return vector, self._last_rows(count), lane

    def _lay_out(self, lags: np.ndarray) -> None:
        """Give each unit of each setting a place in the vectors and a lane in the packs, class by class in a group."""
        self.lags = lags
        keys, group, counts = np.unique(self.widths * (KEEPS_V + 1) + lags, return_inverse=True, return_counts=True)
        widths, group_lags = np.divmod(keys, KEEPS_V + 1)
        sizes = counts * self.units
        first_setting = _starts(counts)
        first_vector = _starts(-(-sizes // LANES))
        first_lane = np.empty_like(sizes)
        end_lane = np.empty_like(sizes)
        lane_widths = np.zeros(0, int)
        for selected in (group_lags == KEEPS_V, group_lags != KEEPS_V):
            if selected.any():
                bounds = len(lane_widths) + _starts(sizes[selected])
                bounds[-1] = round_up(bounds[-1], LANES)
                first_lane[selected] = bounds[:-1]
                end_lane[selected] = bounds[1:]
                lane_widths = np.concatenate([lane_widths, np.repeat(widths[selected], np.diff(bounds)), [0] * LANES])
        self.members = np.argsort(group, kind="stable").astype(np.uint32)  # the settings, group by group
        rank_in_group = np.argsort(self.members) - first_setting[group]
        within = rank_in_group[:, None] + counts[group, None] * np.arange(self.units)
        self.places = within + first_vector[group, None] * LANES
        self.lanes = within + first_lane[group, None]

        reaches = np.maximum.accumulate(group_lags[::-1] % KEEPS_V)[::-1].copy()
        constants = self._constants(first_vector[-1])
        steps = aligned_zeros(first_vector[-1], RING, LANES)
        extents = first_lane, end_lane, first_setting, first_vector
        self.groups = Groups(widths, group_lags, reaches, *extents, constants, steps, linear=not self.schema.classes)
        pack_widths = lane_widths.reshape(-1, LANES)  # an empty pack follows each kind, for short vectors to spill into
        offsets = _starts(np.array([round_up(width or 1, TILE) * LANES for width in pack_widths[:, -1]]))
        keeping = offsets[end_lane[group_lags == KEEPS_V].max(initial=0) // LANES]
        self.packs = Packs(pack_widths.astype(np.float32), offsets, aligned_zeros(offsets[-1]), aligned_zeros(keeping))
        self.first_weights = offsets[self.lanes // LANES] + self.lanes % LANES
        stride = (len(pack_widths) | 1) * LANES  # an odd one spreads the rows over the cache
        self.scratch = Scratch(
            slab=aligned_zeros(self.ring.shape[1], B),
            live=np.ones(self.ring.shape[1] // TILE if self.sparse else 0, bool),
            gram=aligned_zeros(B, RING),
            near=aligned_zeros(2, B, LANES),
            sums=aligned_zeros(2, B, stride),
            moves=aligned_zeros(2, B + 1, stride),
            margins=aligned_zeros(B, round_up(sizes.max(), LANES) + LANES),
        )
        self.scratch.slab[0] = 1

    def _constants(self, vectors: int) -> np.ndarray:
        """The table of each lane's constants, as kernel.py lays it out."""
        rows = np.zeros((len(self.settings), self.units, kernel.CONSTANTS), np.float32)
        momenta = self.momenta[:, None, None]
        keeps_v = self.lags[:, None, None] == KEEPS_V
        with np.errstate(all="ignore"):  # a momentum far above 1 is reported as divergence
            powers = momenta ** np.arange(B + 1)
            sums = powers.cumsum(axis=2)
            rest = 1 / (1 - momenta)
            carry = np.where(keeps_v, sums - 1, -momenta * powers * rest)
            gain = np.where(keeps_v, sums, rest)
            rows[..., : kernel.RATE] = np.concatenate([sums, powers, carry, gain], axis=2)
            rows[..., kernel.RATE] = [[setting["learning_rate"]] for setting in self.settings]
        rows[..., kernel.SQUARED] = [[setting.get("loss") == "squared"] for setting in self.settings]
        rows[..., kernel.CLASS] = np.arange(self.units) if self.units > 1 else 1
        table = aligned_zeros(vectors, kernel.CONSTANTS, LANES)
        table[self.places // LANES, :, self.places % LANES] = rows
        return table


class RplRegressorBank(Centred, RplBank):
    """The same for numbers. A step takes away a share of the row's error, whatever the width of the layer."""


def _starts(sizes: np.ndarray) -> np.ndarray:
    """Where each of these sizes starts when they lie end to end, and where the last ends."""
    return np.concatenate([[0], np.cumsum(sizes)])

"""The CPU bank of the random projection learner: lays settings out in lanes for the kernel."""

from collections.abc import Sequence

import numpy as np

from learners.bank import Bank, Chunk, State
from learners.compiled.simd import LANES, TILE, aligned_zeros, round_up
from learners.compiled.subnormals import flush_subnormals
from learners.features import one_hot_widths
from learners.features.layer import RandomLayer
from learners.features.scaler import Scaler
from learners.params import Setting
from learners.rpl import kernel, momentum_of, unit_count
from learners.rpl.kernel import B, Packs, Scratch
from learners.schema import Schema

_OUTPUTS_AT_ONCE = 2**16  # layer outputs are made in pieces that stay in the cache


class RplBank(Bank):
    """Settings with one activation, gamma and scale. They share the scaler, the layer and its Gram blocks."""

    def __init__(self, settings: Sequence[Setting], schema: Schema, seed: int) -> None:
        super().__init__(settings, schema, seed)
        first, neurons = settings[0], np.array([setting["neurons"] for setting in settings])
        self.scaler = Scaler(one_hot_widths(schema), first["scale"])
        self.layer = RandomLayer(first["activation"], self.scaler.inputs, neurons.max(), seed, first.get("gamma", 0.0))
        self.units = unit_count(schema)
        self.seen = 0

        widths, self.group, counts = np.unique(neurons + 1, return_inverse=True, return_counts=True)
        pack_counts = -(-counts * self.units // LANES)
        first_pack, first_setting = _starts(pack_counts), _starts(counts)
        offsets = _starts(np.repeat([round_up(width, TILE) * LANES for width in widths], pack_counts))
        self.column = np.argsort(np.argsort(neurons, kind="stable"))  # of each setting, in the kernel's output
        first_lane = first_pack[self.group] * LANES + self.column - first_setting[self.group]
        self.pack, self.lane = np.divmod(first_lane[:, None] + counts[self.group, None] * np.arange(self.units), LANES)

        self.packs = Packs(
            widths,
            first_pack,
            first_setting,
            offsets,
            self._constants(first_pack[-1]),
            weights=aligned_zeros(offsets[-1]),
            velocities=aligned_zeros(offsets[-1]),
            steps=aligned_zeros(first_pack[-1], B, LANES),
            block=_panel(widths[-1]),
        )
        self.scratch = Scratch(
            slab=_panel(widths[-1]),
            gram=aligned_zeros(B, kernel.GRAM),
            sums=aligned_zeros(2, B, LANES),
            margins=aligned_zeros(B, pack_counts.max() * LANES),
            best=aligned_zeros(counts.max()),
        )

    def advance(self, chunk: Chunk) -> np.ndarray:
        x = self.scaler.transform(chunk.x, chunk.new)
        out = np.empty((len(chunk), len(self.settings)), np.int32)
        start, piece = 0, round_up(_OUTPUTS_AT_ONCE // self.layer.neurons + 1, B)
        with flush_subnormals():
            while start < len(chunk):
                rows = slice(start, start + piece - self.seen)
                z = self.layer.transform(x[rows], chunk.new[rows])
                self.seen = kernel.advance(z, chunk.y[rows], self.packs, self.seen, self.units, self.scratch, out[rows])
                start = rows.stop
        return out if (np.diff(self.column) > 0).all() else out.take(self.column, axis=1)

    def get_state(self) -> list[State]:
        """`weights` and `velocities` are as of the last full block; `steps` and `block` hold the rows since."""
        block = self.packs.block[: self.packs.widths[-1], : self.seen].copy()
        shared = self.scaler.get_state() | self.layer.get_state() | {"block": block}
        return [shared | self._own_state(i) for i in range(len(self.settings))]

    def set_state(self, states: Sequence[State]) -> None:
        widest = max(states, key=lambda state: len(state["block"]))
        self.scaler.set_state(widest)
        self.layer.set_state(widest)
        self.seen, width = widest["block"].shape[1], self.packs.widths[-1]
        self.packs.block[:width, : self.seen] = widest["block"][:width]
        for i, state in enumerate(states):
            self.packs.weights[self._index(i)] = state["weights"]
            self.packs.velocities[self._index(i)] = state["velocities"]
            self.packs.steps[self.pack[i], : self.seen, self.lane[i]] = state["steps"]

    def diverged(self) -> np.ndarray:
        states = map(self._own_state, range(len(self.settings)))
        return np.array([not all(np.isfinite(array).all() for array in state.values()) for state in states])

    def _own_state(self, i: int) -> State:
        index = self._index(i)
        steps = self.packs.steps[self.pack[i], : self.seen, self.lane[i]]
        return {"weights": self.packs.weights[index], "velocities": self.packs.velocities[index], "steps": steps}

    def _index(self, i: int) -> np.ndarray:
        """Where setting i's weights lie: units by inputs, the constant input first."""
        starts = self.packs.offsets[self.pack[i]] + self.lane[i]
        return starts[:, None] + LANES * np.arange(self.packs.widths[self.group[i]])

    def _constants(self, packs: int) -> np.ndarray:
        rows = np.zeros((len(self.settings), self.units, kernel.CONSTANTS), np.float32)
        with np.errstate(over="ignore"):  # a momentum far above 1 is reported as divergence
            powers = np.array([momentum_of(setting) for setting in self.settings])[:, None, None] ** np.arange(B + 1)
            sums = powers.cumsum(axis=2)
            rows[..., : kernel.RATE] = np.concatenate([sums, sums - 1, powers], axis=2)
            rows[..., kernel.RATE] = [[setting["learning_rate"]] for setting in self.settings]
        rows[..., kernel.SQUARED] = [[setting["loss"] == "squared"] for setting in self.settings]
        rows[..., kernel.CLASS] = np.arange(self.units) if self.units > 1 else 1
        table = aligned_zeros(packs, kernel.CONSTANTS, LANES)
        table[self.pack, :, self.lane] = rows
        return table


def _starts(sizes: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(sizes)])


def _panel(width: int) -> np.ndarray:
    """Room for B rows of z, neuron by neuron after the constant 1. Tiles and vectors may read past the last."""
    panel = aligned_zeros(round_up(width, TILE) + 1, B)
    panel[0] = 1
    return panel

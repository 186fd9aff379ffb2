"""The scaler and the random layer on a GPU, made from the CPU's and with the same state."""

from pathlib import Path

import numpy as np

from learners.bank import State
from learners.features.layer import RELU_INC, RandomLayer
from learners.features.scaler import Scaler
from learners.gpu import DeviceArray, cupy, launch, to_device, to_host

SOURCE = Path(__file__).with_name("features.cu")
ROWS_PER_THREAD = 8


class GpuScaler:
    def __init__(self, scaler: Scaler) -> None:
        self.inputs = scaler.inputs
        self.rules = (scaler.blank, scaler.mode)
        self.layout = [to_device(array) for array in (scaler.column_of, scaler.slot_of, scaler.widths)]
        self.set_state(scaler.get_state())

    def transform(self, x: DeviceArray, new: DeviceArray) -> DeviceArray:
        out = cupy().empty((len(x), self.inputs), np.float32)
        launch(
            SOURCE, "scale", self.inputs, x, new, *x.shape, *self.layout, self.inputs, *self.rules, self.statistics, out
        )
        return out

    def get_state(self) -> State:
        return {"scaler": to_host(self.statistics)}

    def set_state(self, state: State) -> None:
        self.statistics = to_device(state["scaler"], np.float64)


class GpuLayer:
    def __init__(self, layer: RandomLayer) -> None:
        self.kind = layer.kind
        self.neurons = layer.neurons
        self.gamma = float(layer.gamma)
        self.weights = to_device(np.hstack(list(layer.weights))[:, : self.neurons])
        self.biases = to_device(layer.biases[: self.neurons])
        self.set_state(layer.get_state())

    def transform(self, x: DeviceArray, new: DeviceArray, new_rows: int, padded: bool = False) -> DeviceArray:
        """Rows by neurons. With `padded`, a row starts with a constant 1, and rubbish fills it to a multiple of 4."""
        rows = len(x)
        neurons = self.neurons
        z = cupy().empty((rows, neurons // 4 * 4 + 4 if padded else neurons), np.float32)
        threads = -(-rows // ROWS_PER_THREAD) * neurons
        out = (int(padded), z.shape[1], z)
        launch(SOURCE, "project", threads, x, *x.shape, self.weights, self.biases, neurons, self.kind, self.gamma, *out)
        if self.kind == RELU_INC:
            launch(SOURCE, "raise_to_mean", neurons, new, rows, neurons, self.count, self.means, *out)
            self.count += new_rows
        return z

    def get_state(self) -> State:
        return {"layer_means": to_host(self.means), "layer_count": np.array([self.count])}

    def set_state(self, state: State) -> None:
        self.means = to_device(state["layer_means"][: self.neurons], np.float64)
        self.count = float(state["layer_count"][0])

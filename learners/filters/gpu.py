"""The filter on a GPU."""

import numpy as np

from learners.features.gpu import GpuLayer, GpuScaler
from learners.filters.layer import Filter
from learners.gpu import DeviceArray
from learners.rows.gpu import Events, GpuModel, gpu_models


class GpuFilter(GpuModel):
    def __init__(self, model: Filter, columns: np.ndarray) -> None:
        super().__init__(model, columns)
        self.scaler = GpuScaler(model.scaler)
        self.layer = GpuLayer(model.layer)
        self.bases = list(gpu_models(model.bases, columns))
        self.widest = max(self.scaler.inputs, 2 * self.layer.neurons, *(base.widest for base in self.bases))

    def advance(self, x: DeviceArray, events: Events, out: DeviceArray) -> None:
        z = self.layer.transform(self.scaler.transform(x, events.new), events.new, int(events.host.new.sum()))
        z = z.astype(np.float64)
        for base in self.bases:
            base.advance(z, events, out)

    def upload(self) -> None:
        self.scaler.set_state(self.model.scaler.get_state())
        self.layer.set_state(self.model.layer.get_state())
        for base in self.bases:
            base.upload()

    def download(self) -> None:
        self.model.scaler.set_state(self.scaler.get_state())
        self.model.layer.set_state(self.layer.get_state())
        for base in self.bases:
            base.download()

"""The lanes of a GPU bank, which stay on the device. Arrays and results are those of the CPU, bit for bit."""

from pathlib import Path

import numpy as np

from learners.gpu import THREADS, DeviceArray, cupy, launch, launch_blocks, to_device, to_host
from orchestrator.evaluation.scoring.probabilities.lanes import Lanes

SOURCE = Path(__file__).with_name("lanes.cu")
_WARP = 32


class GpuLanes(Lanes):
    def restore(self, host: Lanes) -> None:
        self.batch, self.sizes, self.sketches = map(to_device, (host.batch, host.sizes, host.sketches))

    def collect(self, probabilities: DeviceArray, events: np.ndarray, truth: np.ndarray, at: int) -> None:
        labelled = to_device(np.column_stack([events, truth[events]]), np.int64)
        shape = len(events), self.classes, self.settings, self.count
        launch(SOURCE, "collect", len(events) * self.count, probabilities, labelled, *shape, at, self.batch)

    def score_run(self, start: int, stop: int) -> np.ndarray:
        figures = cupy().empty((self.count, 4), np.float64)
        launch_blocks(SOURCE, "sort_run", self.count, THREADS, (self.batch, start, stop))
        arguments = self.batch, start, stop, self.count, int(self.per_setting == 1), figures
        launch_blocks(SOURCE, "score_run", -(-self.count // _WARP), _WARP, arguments)  # spread over the whole GPU
        return to_host(figures)

    def sketch(self, bounds: list[int], stretch: int) -> None:
        arguments = self.batch, bounds[-1], self.settings, self.sketches[stretch], self.sizes[stretch]
        launch_blocks(SOURCE, "sketch_batch", self.count, THREADS, arguments)

    def close_period(self, stretch: int) -> np.ndarray:
        found = cupy().empty((self.settings, self.per_setting, 2), np.float64)
        arguments = self.sketches[-1], self.sizes[-1], self.sketches[stretch], self.sizes[stretch], found
        launch_blocks(SOURCE, "close_period", self.count, 3 * _WARP, arguments)
        return to_host(found)

    def _zeros(self, *shape: int) -> DeviceArray:
        return cupy().zeros(shape, np.int64)

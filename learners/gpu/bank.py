"""What GPU banks have in common."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from learners.bank import Bank, Chunk
from learners.gpu import DeviceArray, cupy

VALUES_AT_ONCE = 2**25  # in any one array that is made for a piece of a chunk


class GpuBank(Bank):
    """Predictions stay on the device, where they are scored."""

    device = "gpu"
    samples: ClassVar[list[dict[str, Any]]]  # grid tables that reach every kernel, for the self-check
    widest: int  # the most values that an event needs in one array

    @abstractmethod
    def advance_piece(self, chunk: Chunk, out: DeviceArray) -> None: ...

    def advance(self, chunk: Chunk) -> DeviceArray:
        out = cupy().empty((len(chunk), len(self.settings)), np.int32)
        piece = max(1, VALUES_AT_ONCE // int(self.widest))
        for start in range(0, len(chunk), piece):
            self.advance_piece(chunk[start : start + piece], out[start : start + piece])
        return out

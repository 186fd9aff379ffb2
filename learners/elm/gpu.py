"""The ELM family on a GPU. The graph and the forgetting tests stay on the host."""

from typing import Any, ClassVar

import numpy as np

from learners.elm.bank import ElmBank
from learners.elm.engine import Engine
from learners.elm.systems import SystemBatch
from learners.gpu import cupy


class GpuSystemBatch(SystemBatch):
    def _solve(self) -> Any:
        try:
            return self._solve_together(slice(None))
        except np.linalg.LinAlgError:
            return self.xp.concatenate([self._solve_alone(i) for i in range(len(self.alphas))], axis=0)

    def _solve_alone(self, i: int) -> Any:
        try:
            return self._solve_together(slice(i, i + 1))
        except np.linalg.LinAlgError:
            return self.xp.asarray(self._solve_by_eigenvalues(i)[None])

    def _solve_together(self, systems: slice) -> Any:
        import cupyx
        from cupyx.scipy.linalg import solve_triangular

        ridges = self.xp.asarray(self.alphas[systems])[:, None, None] * self.xp.eye(self.neurons)
        with cupyx.errstate(linalg="raise"):  # or a failure would pass unnoticed
            roots = self.xp.linalg.cholesky(self.u[systems] + ridges)
        halfway = solve_triangular(roots, self.v[systems], lower=True)
        masked = (halfway[:, :, None] * self.masks).reshape(len(roots), self.neurons, -1)
        return solve_triangular(roots, masked, lower=True, trans="T")


class GpuEngine(Engine):
    batch_type = GpuSystemBatch
    batch_values = 2**25

    @property
    def xp(self) -> Any:
        return cupy()


class GpuElmBank(ElmBank):
    device = "gpu"
    engine_type = GpuEngine
    samples: ClassVar[list[dict[str, Any]]] = [
        {
            "learner": "ssoe-fp-elm",
            "neurons": [9, 40],
            "alpha": [0.1, 1],
            "forgetting": ["hybrid", "none"],
            "partition": 25,
        }
    ]

"""The additive matrices U and V, and the output weights that solve (U + alpha I) beta = V."""

import warnings
from typing import Any

import numpy as np
from scipy.linalg import lapack

from learners.gpu import to_host


class SystemBatch:
    """Systems of one width, updated and solved together. Each also serves the smaller `widths`, as its leading block.

    With U + alpha I = R R' and Y = R^-1 V, the weights for a smaller width solve R' beta = Y, with Y's later rows zero.
    """

    def __init__(self, xp: Any, systems: np.ndarray, alphas: np.ndarray, widths: tuple[int, ...], classes: int) -> None:
        self.xp, self.systems, self.alphas, self.widths, self.neurons = xp, systems, alphas, widths, widths[-1]
        self.u = xp.zeros((len(systems), self.neurons, self.neurons))
        self.v = xp.zeros((len(systems), self.neurons, classes))
        self.masks = xp.asarray(1.0 * (np.arange(self.neurons)[:, None] < widths))[:, :, None]
        self.beta: Any = None  # neurons by (classes, systems, widths); None when it is out of date

    def update(self, rho: Any, coefficients: Any, terms: Any, class_weights: Any, class_sums: Any) -> None:
        """U <- rho U + a combination of the terms, each a flat matrix; V likewise, from each class's sum of outputs."""
        self.u *= rho[:, None, None]
        self.u += (coefficients @ terms).reshape(self.u.shape)
        self.v *= rho[:, None, None]
        self.v += class_sums[: self.neurons] * class_weights[:, None, :]
        self.beta = None

    def scores(self, hidden: Any) -> Any:
        """Rows by classes by (systems, widths). The systems are solved only now that they are needed."""
        if self.beta is None:
            solved = self._solve().reshape(len(self.systems), self.neurons, len(self.widths), -1)
            self.beta = solved.transpose(1, 3, 0, 2).reshape(self.neurons, -1)
        return (hidden[:, : self.neurons] @ self.beta).reshape(len(hidden), self.v.shape[2], -1)

    def _solve(self) -> Any:
        """Systems by neurons by (widths, classes)."""
        beta = np.empty((*self.v.shape[:2], len(self.widths) * self.v.shape[2]))
        for i, alpha in enumerate(self.alphas):
            matrix = self.u[i].copy().T  # symmetric, so this is Fortran's order at no cost
            matrix.T.reshape(-1)[:: self.neurons + 1] += alpha
            root, failed = lapack.dpotrf(matrix, lower=True, clean=False, overwrite_a=True)
            if failed:
                beta[i] = self._solve_by_eigenvalues(i)
                continue
            halfway = lapack.dtrtrs(root, self.v[i], lower=True)[0]
            beta[i] = lapack.dtrtrs(root, (halfway[:, None] * self.masks).reshape(beta.shape[1:]), lower=True, trans=1)[
                0
            ]
        return beta

    def _solve_by_eigenvalues(self, i: int) -> np.ndarray:
        u, v = to_host(self.u[i]), to_host(self.v[i])
        beta = np.zeros((self.neurons, len(self.widths), v.shape[1]))
        if np.isfinite(u).all():
            warnings.warn("An ELM's Cholesky factorisation failed, so eigenvalues are used. Raise alpha.", stacklevel=1)
            for k, n in enumerate(self.widths):
                values, vectors = np.linalg.eigh(u[:n, :n])
                beta[:n, k] = vectors @ (vectors.T @ v[:n] / (np.maximum(values, 0) + self.alphas[i])[:, None])
        return beta.reshape(self.neurons, -1)

"""The neighbour graph of a partition. It is small, so it is always built on the host."""

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

DENSE_ROWS = 1000  # a larger graph is kept sparse
_DISTANCES_AT_ONCE = 2**21


def neighbour_count(neighbours: int | str, rows: int) -> int:
    """How many neighbours each row is joined to, or 0 for no graph."""
    k = min(5, rows // 20) if neighbours == "auto" else int(neighbours)
    return k if k < rows else 0


def nearest(z: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's k nearest other rows and their squared distances, nearest first. Ties go to the earlier row."""
    found = np.empty((len(z), k), np.int64)
    lengths = np.empty((len(z), k))
    step = max(1, _DISTANCES_AT_ONCE // len(z))
    for start in range(0, len(z), step):
        distances = np.minimum(cdist(z[start : start + step], z, "sqeuclidean"), 1e300)
        np.fill_diagonal(distances[:, start:], np.inf)
        rows, columns = np.nonzero(distances <= np.partition(distances, k - 1)[:, k - 1 : k])
        order = np.lexsort((distances[rows, columns], rows))
        picked = order[np.searchsorted(rows, np.arange(len(distances)))[:, None] + np.arange(k)]
        found[start : start + step] = columns[picked]
        lengths[start : start + step] = distances[rows[picked], columns[picked]]
    return found, lengths


def laplacian(neighbours: np.ndarray, squared: np.ndarray) -> np.ndarray | sparse.csr_array:
    """The normalised Laplacian of the graph with heat weights."""
    size, k = neighbours.shape
    sigma = np.sqrt(squared).mean()
    weights = np.exp(-squared / (2 * sigma**2)) if sigma**2 > 0 else np.ones_like(squared)
    if size <= DENSE_ROWS:
        edges = np.zeros((size, size))
        np.put_along_axis(edges, neighbours, weights, axis=1)
        edges = np.maximum(edges, edges.T)
        diagonal = np.diag
    else:
        edges = sparse.csr_array((weights.ravel(), neighbours.ravel(), np.arange(0, size * k + 1, k)), (size, size))
        edges = edges.maximum(edges.T)
        diagonal = sparse.diags_array
    degrees = edges.sum(axis=1)
    scale = (degrees > 1e-12) / np.sqrt(np.maximum(degrees, 1e-12))
    normalised = (diagonal(degrees) - edges) * scale * scale[:, None]
    return normalised if size <= DENSE_ROWS else normalised.tocsr()

"""Searching and compressing a memory of rows, which is an array of columns by rows."""

from typing import Any

import numpy as np

from learners.compiled.jit import inline, routine
from learners.rows.model import uniform

DISTANCE, PLACE, CLASS = range(3)  # of a neighbour; the distance is squared
MOST_STEPS = 100  # of k-means


@routine
def measure(memory: np.ndarray, start: int, point: np.ndarray, distances: np.ndarray) -> None:
    """Squared distances from a point to the rows from `start` on. Four columns at a time spare loads and stores."""
    distances[:] = 0
    whole, stop = len(memory) - len(memory) % 4, start + len(distances)
    for j in range(0, whole, 4):
        a, b, c, d = memory[j][start:stop], memory[j + 1][start:], memory[j + 2][start:], memory[j + 3][start:]
        p, q, r, s = point[j], point[j + 1], point[j + 2], point[j + 3]
        for n in range(len(a)):
            e, f, g, h = a[n] - p, b[n] - q, c[n] - r, d[n] - s
            distances[n] = distances[n] + e * e + f * f + g * g + h * h
    for j in range(whole, len(memory)):
        a, p = memory[j][start:stop], point[j]
        for n in range(len(a)):
            distances[n] += (a[n] - p) * (a[n] - p)


@inline
def admit(nearest: np.ndarray, found: Any, distance: float, place: int, label: int) -> Any:
    """Put a row among the sorted nearest, before its equals, and return their number."""
    at = min(found, len(nearest) - 1)
    while at > 0 and nearest[at - 1, DISTANCE] >= distance:
        for field in range(3):
            nearest[at, field] = nearest[at - 1, field]
        at -= 1
    nearest[at, DISTANCE], nearest[at, PLACE], nearest[at, CLASS] = distance, place, label
    return min(found + 1, len(nearest))


@inline
def next_within(distances: np.ndarray, n: int, bound: float) -> int:
    """The highest position up to n whose distance is within a bound, or -1. It skips blocks with one vector test."""
    while n >= 15:
        block, hits = distances[n - 15 : n + 1], 0
        for m in range(16):
            hits += block[m] <= bound
        if hits:
            break
        n -= 16
    while n >= 0 and not distances[n] <= bound:
        n -= 1
    return n


@routine
def search(distances: np.ndarray, labels: np.ndarray, nearest: np.ndarray) -> np.int64:
    """Fill in the nearest rows, the earlier on a tie, and return their number. NaN leaves a row out."""
    found, n = np.int64(0), next_within(distances, len(distances) - 1, np.inf)
    while n >= 0:
        found = admit(nearest, found, distances[n], n, labels[n])
        n = next_within(distances, n - 1, nearest[-1, DISTANCE] if found == len(nearest) else np.inf)
    return found


@inline
def shift(values: np.ndarray, start: int, stop: int, by: int) -> None:
    """Move a range towards the front."""
    source, target = values[start:stop], values[start - by :]
    for n in range(len(source)):
        target[n] = source[n]


@routine
def compress(model: Any, i: int, memory: np.ndarray, labels: np.ndarray) -> int:
    """Replace each class's rows by half as many k-means centres. Returns how many rows are left."""
    points, centres, count = model.points, model.centres, 0
    for k in range(model.votes.shape[1]):
        rows = 0
        for n in range(len(labels)):
            if labels[n] == k:
                for j in range(len(memory)):
                    points[j, rows] = memory[j, n]
                rows += 1
        if rows:
            size = max(1, rows // 2)
            _seed_centres(model, i, rows, count, size)
            _move_centres(model, rows, count, size)
            model.centre_labels[count : count + size] = k
            count += size
    for n in range(count):
        labels[n] = model.centre_labels[n]
        for j in range(len(memory)):
            memory[j, n] = centres[j, n]
    return count


@inline
def _seed_centres(model: Any, i: int, rows: int, first: int, size: int) -> None:
    """The k-means++ start, which also finds each point's nearest centre."""
    gaps, distances, owners = model.gaps[:rows], model.distances[0][:rows], model.owners[:rows]
    gaps[:] = np.inf
    chosen = int(uniform(model.key, i, model.draws) * rows)
    for c in range(size):
        for j in range(len(model.points)):
            model.point[j] = model.centres[j, first + c] = model.points[j, chosen]
        measure(model.points, np.int64(0), model.point, distances)
        for n in range(rows):
            nearer = (distances[n] < gaps[n]) | (c == 0)
            owners[n], gaps[n] = c if nearer else owners[n], distances[n] if nearer else gaps[n]
        left, chosen = uniform(model.key, i, model.draws) * gaps.sum(), 0
        while chosen < rows - 1 and left >= gaps[chosen]:
            left, chosen = left - gaps[chosen], chosen + 1


@inline
def _move_centres(model: Any, rows: int, first: int, size: int) -> None:
    """Lloyd's steps. After the first, only the centres that have moved are measured again."""
    owners, gaps, distances = model.owners[:rows], model.gaps[:rows], model.distances[0][:rows]
    sizes, sums, stirred = model.distances[1][:size], model.sums[:size], model.stirred[:size]
    stirred[:] = True
    for _ in range(MOST_STEPS):
        sizes[:] = 0
        for n in range(rows):
            sizes[owners[n]] += 1
        for j in range(len(model.points)):
            sums[:] = 0
            for n in range(rows):
                sums[owners[n]] += model.points[j, n]
            for c in range(size):
                if sizes[c]:
                    model.centres[j, first + c] = sums[c] / sizes[c]
        for n in range(rows):
            gaps[n] = 0.0
            for j in range(len(model.points)):
                gaps[n] += (model.points[j, n] - model.centres[j, first + owners[n]]) ** 2
            model.earlier[n] = owners[n]
        for c in range(size):
            if stirred[c]:
                for j in range(len(model.points)):
                    model.point[j] = model.centres[j, first + c]
                measure(model.points, np.int64(0), model.point, distances)
                for n in range(rows):
                    nearer = distances[n] < gaps[n]
                    owners[n], gaps[n] = c if nearer else owners[n], distances[n] if nearer else gaps[n]
        stirred[:], moved = False, False
        for n in range(rows):
            if owners[n] != model.earlier[n]:
                stirred[owners[n]] = stirred[model.earlier[n]] = moved = True
        if not moved:
            return

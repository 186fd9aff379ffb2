"""Searching and compressing a memory of rows, which is an array of columns by rows."""

from typing import Any

import numpy as np

from learners.compiled.jit import inline, routine
from learners.rows.model import uniform

DISTANCE, PLACE, CLASS = range(3)  # of a neighbour; the distance is squared
SQUARES, COUNT = range(2)  # of the spread: the numeric values' squared deviations from their means, and their number
NO_CATEGORY = -1  # stands for a missing one
MOST_STEPS = 100  # of k-means


@routine
def measure(model: Any, i: int, memory: np.ndarray, start: int, point: np.ndarray, distances: np.ndarray) -> None:
    """Write the squared distances from a point to a memory's rows from `start` on."""
    distances[:] = 0
    _add_gaps(memory, model.numeric, start, point, distances)
    if len(model.nominal):
        _add_mismatches(memory, model.nominal, start, point, distances, _mismatch_cost(model, i))


@inline
def _mismatch_cost(model: Any, i: int) -> float:
    """The squared distance between two categories: the numeric columns' pooled variance, or 1 while they have none."""
    squares = model.spread[i, SQUARES]
    count = model.spread[i, COUNT]
    return squares / count if 0 < squares < np.inf else 1.0


@inline
def _add_gaps(memory: np.ndarray, columns: np.ndarray, start: int, point: np.ndarray, distances: np.ndarray) -> None:
    """Add the squared differences of numeric columns. Four at a time spare loads and stores."""
    whole = len(columns) - len(columns) % 4
    stop = start + len(distances)
    for first in range(0, whole, 4):
        j = columns[first]
        k = columns[first + 1]
        m = columns[first + 2]
        o = columns[first + 3]
        a = memory[j][start:stop]
        b = memory[k][start:]
        c = memory[m][start:]
        d = memory[o][start:]
        p = point[j]
        q = point[k]
        r = point[m]
        s = point[o]
        for n in range(len(a)):
            e = a[n] - p
            f = b[n] - q
            g = c[n] - r
            h = d[n] - s
            distances[n] = distances[n] + e * e + f * f + g * g + h * h
    for j in columns[whole:]:
        a = memory[j][start:stop]
        p = point[j]
        for n in range(len(a)):
            distances[n] += (a[n] - p) * (a[n] - p)


@inline
def _add_mismatches(
    memory: np.ndarray, columns: np.ndarray, start: int, point: np.ndarray, distances: np.ndarray, cost: float
) -> None:
    """Add a cost for each nominal column that differs, likewise four at a time."""
    whole = len(columns) - len(columns) % 4
    stop = start + len(distances)
    for first in range(0, whole, 4):
        j = columns[first]
        k = columns[first + 1]
        m = columns[first + 2]
        o = columns[first + 3]
        a = memory[j][start:stop]
        b = memory[k][start:]
        c = memory[m][start:]
        d = memory[o][start:]
        p = point[j]
        q = point[k]
        r = point[m]
        s = point[o]
        for n in range(len(a)):
            e = cost if a[n] != p else 0.0
            f = cost if b[n] != q else 0.0
            g = cost if c[n] != r else 0.0
            h = cost if d[n] != s else 0.0
            distances[n] = distances[n] + e + f + g + h
    for j in columns[whole:]:
        a = memory[j][start:stop]
        p = point[j]
        for n in range(len(a)):
            distances[n] += cost if a[n] != p else 0.0


@inline
def insert_neighbour(nearest: np.ndarray, found: Any, distance: float, place: int, label: int) -> Any:
    """Put a row among the sorted nearest, before its equals, and return their number."""
    at = min(found, len(nearest) - 1)
    while at > 0 and nearest[at - 1, DISTANCE] >= distance:
        for field in range(3):
            nearest[at, field] = nearest[at - 1, field]
        at -= 1
    nearest[at, DISTANCE] = distance
    nearest[at, PLACE] = place
    nearest[at, CLASS] = label
    return min(found + 1, len(nearest))


@inline
def next_within(distances: np.ndarray, n: int, bound: float) -> int:
    """The highest position up to n whose distance is within a bound, or -1. It skips blocks with one vector test."""
    while n >= 15:
        block = distances[n - 15 : n + 1]
        hits = 0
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
    found = np.int64(0)
    n = next_within(distances, len(distances) - 1, np.inf)
    while n >= 0:
        found = insert_neighbour(nearest, found, distances[n], n, labels[n])
        n = next_within(distances, n - 1, nearest[-1, DISTANCE] if found == len(nearest) else np.inf)
    return found


@inline
def shift(values: np.ndarray, start: int, stop: int, by: int) -> None:
    """Move a range towards the front."""
    source = values[start:stop]
    target = values[start - by :]
    for n in range(len(source)):
        target[n] = source[n]


@routine
def compress(model: Any, i: int, memory: np.ndarray, labels: np.ndarray) -> int:
    """Replace each class's rows by half as many k-means centres. Returns how many rows are left."""
    points = model.points
    centres = model.centres
    count = 0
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
            _move_centres(model, i, rows, count, size)
            model.centre_labels[count : count + size] = k
            count += size
    for n in range(count):
        labels[n] = model.centre_labels[n]
        for j in range(len(memory)):
            memory[j, n] = centres[j, n]
    return count


@inline
def _seed_centres(model: Any, i: int, rows: int, first: int, size: int) -> None:
    """Choose the first centres by k-means++, and find each point's nearest."""
    gaps = model.gaps[:rows]
    distances = model.distances[0][:rows]
    owners = model.owners[:rows]
    gaps[:] = np.inf
    chosen = int(uniform(model.key, i, model.draws) * rows)
    for c in range(size):
        for j in range(len(model.points)):
            model.point[j] = model.points[j, chosen]
            model.centres[j, first + c] = model.point[j]
        measure(model, i, model.points, np.int64(0), model.point, distances)
        for n in range(rows):
            nearer = (distances[n] < gaps[n]) | (c == 0)
            owners[n] = c if nearer else owners[n]
            gaps[n] = distances[n] if nearer else gaps[n]
        left = uniform(model.key, i, model.draws) * gaps.sum()
        chosen = 0
        while chosen < rows - 1 and left >= gaps[chosen]:
            left = left - gaps[chosen]
            chosen = chosen + 1


@inline
def _take_means(model: Any, rows: int, first: int, size: int) -> None:
    """Give each centre the means of its points' numeric columns."""
    owners = model.owners[:rows]
    sizes = model.distances[1][:size]
    sums = model.sums[:size]
    sizes[:] = 0
    for n in range(rows):
        sizes[owners[n]] += 1
    for j in model.numeric:
        if _is_constant(model.points[j][:rows]):  # the centres have its value, to which a mean would add round-off
            continue
        sums[:] = 0
        for n in range(rows):
            sums[owners[n]] += model.points[j, n]
        for c in range(size):
            if sizes[c]:
                model.centres[j, first + c] = sums[c] / sizes[c]


@inline
def _is_constant(values: np.ndarray) -> bool:
    n = 1
    while n < len(values) and values[n] == values[0]:
        n += 1
    return n == len(values)


@routine
def _take_modes(model: Any, rows: int, first: int, size: int) -> None:
    """Give each changed centre its points' commonest categories, as k-prototypes does (Huang, 1998).

    On a tie, the category that reaches the count first wins, from the newest point back.
    """
    newest = model.newest[:size]
    previous = model.previous
    counts = model.category_counts
    newest[:] = -1
    for n in range(rows):  # link each centre's points into a list
        previous[n] = newest[model.owners[n]]
        newest[model.owners[n]] = n
    for j in model.nominal:
        values = model.points[j]
        for c in range(size):
            if not model.changed[c]:
                continue
            most = 0
            n = newest[c]
            while n >= 0:
                slot = int(values[n]) - NO_CATEGORY
                counts[slot] += 1
                if counts[slot] > most:
                    most = counts[slot]
                    model.centres[j, first + c] = values[n]
                n = previous[n]
            n = newest[c]
            while n >= 0:
                counts[int(values[n]) - NO_CATEGORY] = 0
                n = previous[n]


@inline
def _gap(model: Any, n: int, centre: int, mismatch_cost: float) -> float:
    """The squared distance between a point and a centre."""
    gap = 0.0
    for j in model.numeric:
        gap += (model.points[j, n] - model.centres[j, centre]) ** 2
    for j in model.nominal:
        gap += mismatch_cost if model.points[j, n] != model.centres[j, centre] else 0.0
    return gap


@inline
def _move_centres(model: Any, i: int, rows: int, first: int, size: int) -> None:
    """Take Lloyd's steps. After the first, only the centres that have moved are measured again."""
    owners = model.owners[:rows]
    gaps = model.gaps[:rows]
    distances = model.distances[0][:rows]
    changed = model.changed[:size]
    cost = _mismatch_cost(model, i)
    changed[:] = True
    for _ in range(MOST_STEPS):
        _take_means(model, rows, first, size)
        _take_modes(model, rows, first, size)
        for n in range(rows):
            model.earlier[n] = owners[n]
            before = gaps[n]
            gaps[n] = _gap(model, n, first + owners[n], cost)
            if gaps[n] > before:  # its centre has moved away, so one that has stayed may now be nearer
                for c in range(size):
                    gap = np.inf if changed[c] else _gap(model, n, first + c, cost)
                    if gap < gaps[n]:
                        owners[n] = c
                        gaps[n] = gap
        for c in range(size):
            if changed[c]:
                for j in range(len(model.points)):
                    model.point[j] = model.centres[j, first + c]
                measure(model, i, model.points, np.int64(0), model.point, distances)
                for n in range(rows):
                    nearer = distances[n] < gaps[n]
                    owners[n] = c if nearer else owners[n]
                    gaps[n] = distances[n] if nearer else gaps[n]
        changed[:] = False
        moved = False
        for n in range(rows):
            if owners[n] != model.earlier[n]:
                changed[owners[n]] = True
                changed[model.earlier[n]] = True
                moved = True
        if not moved:
            return

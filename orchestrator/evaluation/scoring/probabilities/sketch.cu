// Sketches as in sketch.py, each step by one thread. Two sketches are merged as they are read, which needs no scratch.
#pragma once
#include "compiled/floats.cu"

namespace sketch {
constexpr int CAPACITY = 384;
constexpr i64 HALF = 1022LL << 52;
constexpr double MIDDLE = 0.012, ENDS = 0.07;
enum { OTHERS, OWN };

struct Point {
    i64 key, weight;
};

// A batch's points, whose keys have taken the place of the rows.
struct BatchPoints {
    i64* keys;
    short* weights;

    DEVICE Point operator[](int n) const { return {keys[n], weights[n]}; }
};

template <class T> DEVICE T least(T a, T b) { return a < b ? a : b; }
template <class T> DEVICE T most(T a, T b) { return a > b ? a : b; }
DEVICE i64 rows_of(Point point) { return most(point.weight, -point.weight); }

DEVICE i64 key_of(i64 bits) {
    return bits <= HALF ? bits : 2 * HALF - __double_as_longlong(most(1 - __longlong_as_double(bits), 0x1p-54));
}

// A place in the merged points of two sketches.
template <class Second> struct Merged {
    const Point* first;
    int first_size;
    Second second;
    int second_size, a, b;

    DEVICE bool done() const { return a == first_size && b == second_size; }

    DEVICE Point take() {
        const bool from_first = b == second_size || (a < first_size && first[a].key >= second[b].key);
        return from_first ? first[a++] : second[b++];
    }
};

DEVICE i64 limit(i64 before, i64 rows, double coarseness) {
    return least((i64)(coarseness * MIDDLE * rows), (i64)(coarseness * ENDS * 1024) * least(before, rows - before) >> 10);
}

template <class Second> DEVICE int compress(Merged<Second> points, i64 rows, double coarseness, Point* out) {
    const Point END = {-1, 0};  // no key is negative
    const auto take = [&] { return points.done() ? END : points.take(); };
    Point point = take(), next = take();
    int size = 0;
    for (i64 before = 0; point.weight; size++) {
        if (size == CAPACITY) return -1;
        const i64 room = limit(before, rows, coarseness), first = point.key;
        i64 last = first, weight = 0;
        double offset = 0;
        bool exact = true;
        while (point.weight && (point.key == first || weight + rows_of(point) <= room)) {
            if (point.key != first && point.key == next.key) break;
            last = point.key;
            weight += rows_of(point);
            offset += (double)(first - point.key) * rows_of(point);
            exact &= point.weight > 0;
            point = next, next = take();
        }
        out[size] = {most(first - (i64)(offset / weight), last), exact && first == last ? weight : -weight};
        before += weight;
    }
    return size;
}

// Writes the sketch of `old` and `points` to `out`, and returns its size.
template <class Second> DEVICE int absorb(const Point* old, int size, Second points, int count, Point* out) {
    const Merged<Second> merged = {old, size, points, count, 0, 0};
    i64 rows = 0, distinct = 0, previous = -1;
    for (Merged<Second> rest = merged; !rest.done();) {
        const Point point = rest.take();
        rows += rows_of(point);
        distinct += point.key != previous;
        previous = point.key;
    }
    double coarseness = distinct <= CAPACITY ? 0.0 : most(1.0, floats::log((double)rows) / 7.5);
    for (;; coarseness *= 1.3)
        if (const int kept = compress(merged, rows, coarseness, out); kept >= 0) return kept;
}

// Makes points of the sorted bits in `points.keys`, in place, and returns their number.
DEVICE int summarize(BatchPoints points, int rows) {
    const i64* bits = points.keys;
    const double coarseness = rows <= CAPACITY ? 0.0 : 1.0;
    int size = 0;
    for (int start = 0, stop; start < rows; start = stop, size++) {
        const i64 first = bits[start];
        for (stop = start + 1; stop < rows && bits[stop] == first;) stop++;
        if (stop == start + 1) {
            stop = start + most(1LL, limit(start, rows, coarseness));
            while (stop < rows && bits[stop - 1] == bits[stop]) stop--;
        }
        const i64 low = key_of(bits[(start + stop) / 2]), high = key_of(bits[(start + stop - 1) / 2]);
        points.weights[size] = bits[stop - 1] == first ? stop - start : start - stop;
        points.keys[size] = low + ((high - low) >> 1);
    }
    return size;
}

// Writes the AUC and the average precision.
DEVICE void areas(const Point* own, int own_size, const Point* others, int others_size, double* found) {
    double true_rows = 0, false_rows = 0, below = 0, precisions = 0;
    int a = 0, b = 0;
    while (a < own_size) {
        const i64 key = own[a].key;
        double added = 0, tied = 0;
        bool exact = true;
        for (; a < own_size && own[a].key == key; a++) added += rows_of(own[a]), exact &= own[a].weight > 0;
        for (; b < others_size && others[b].key >= key; b++) {
            false_rows += rows_of(others[b]);
            tied += rows_of(others[b]) * (others[b].key == key);
        }
        const double reached = true_rows + (exact ? added : (added + 1) / 2);
        precisions += added * reached / (reached + false_rows);
        true_rows += added;
        below += added * (false_rows - tied / 2);
    }
    for (; b < others_size; b++) false_rows += rows_of(others[b]);
    const bool defined = true_rows != 0 && false_rows != 0;
    found[0] = defined ? 1 - below / (true_rows * false_rows) : NOT_A_NUMBER;
    found[1] = defined ? precisions / true_rows : NOT_A_NUMBER;
}
}  // namespace sketch

// ADWIN, as in adwin.py. It is one thread's work.
#pragma once
#include "rows/model.cu"

namespace adwin {
constexpr int LEVELS = 40, PER_LEVEL = 6, INTERVAL = 32, MIN_WIDTH = 10, MIN_SIDE = 7;
enum { WIDTH, TOTAL, SQUARES, TIME, TOP, FILLED, BUCKETS = FILLED + LEVELS };

DEVICE double mean(const double* window) { return window[WIDTH] != 0 ? window[TOTAL] / window[WIDTH] : 0.0; }

DEVICE double square(double value) { return value * value; }

DEVICE double* buckets_of(double* window, int level) { return window + BUCKETS + 2 * PER_LEVEL * level; }

DEVICE void drop(double* window, int level, int count) {
    double* buckets = buckets_of(window, level);
    window[FILLED + level] -= count;
    for (int n = 0; n < 2 * (int)window[FILLED + level]; n++) buckets[n] = buckets[n + 2 * count];
}

DEVICE void insert(double* window, double value) {
    window[SQUARES] += window[WIDTH] * square(value - mean(window)) / (window[WIDTH] + 1);
    window[WIDTH] += 1, window[TOTAL] += value;
    double total = value, squares = 0;
    for (int level = 0; level < LEVELS; level++) {
        double* buckets = buckets_of(window, level);
        const int filled = window[FILLED + level];
        buckets[2 * filled] = total, buckets[2 * filled + 1] = squares;
        window[FILLED + level] = filled + 1, window[TOP] = fmax(window[TOP], (double)level);
        if (filled + 1 < PER_LEVEL) return;
        total = buckets[0] + buckets[2];
        squares = buckets[1] + buckets[3] + square(buckets[0] - buckets[2]) / (2LL << level);
        drop(window, level, 2);
    }
}

DEVICE void forget_oldest(double* window) {
    const int level = window[TOP];
    const double size = 1LL << level, *buckets = buckets_of(window, level);
    window[WIDTH] -= size, window[TOTAL] -= buckets[0];
    const double between = size * window[WIDTH] * square(buckets[0] / size - mean(window)) / (size + window[WIDTH]);
    window[SQUARES] -= buckets[1] + between;
    drop(window, level, 1);
    window[TOP] -= window[FILLED + level] == 0;
}

DEVICE bool has_change(double* window, double delta) {
    const double width = window[WIDTH];
    const double variance = fmax(window[SQUARES] / width, 0.0);
    const double confidence = floats::log(2 * floats::log(width) / delta);
    double old = 0, old_total = 0;
    for (int level = window[TOP]; level >= 0; level--) {
        for (int n = 0; n < window[FILLED + level]; n++) {
            old += 1LL << level, old_total += buckets_of(window, level)[2 * n];
            if (old < MIN_SIDE || width - old < MIN_SIDE) continue;
            const double m = 1 / (old - 4) + 1 / (width - old - 4);
            const double gap = fabs(old_total / old - (window[TOTAL] - old_total) / (width - old));
            if (gap > sqrt(2 * m * variance * confidence) + 2.0 / 3 * confidence * m) return true;
        }
    }
    return false;
}

ROUTINE bool rises(double* window, double value, double delta) {
    const double before = mean(window);
    bool cut = false;
    insert(window, value);
    window[TIME] += 1;
    if ((i64)window[TIME] % INTERVAL == 0 && window[WIDTH] > MIN_WIDTH)
        for (; has_change(window, delta); cut = true) forget_oldest(window);
    return cut && mean(window) > before;
}
}  // namespace adwin

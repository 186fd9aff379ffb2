// One thread's search for the best split on a column, as in splits.py.
#pragma once
#include "bayes/bayes.cu"

namespace splits {
using namespace stat;
enum { NO_TEST, THRESHOLD, EQUALS, MULTIWAY };
constexpr int THRESHOLDS = 10;
constexpr double MIN_BRANCH = 0.01, ROOT_HALF = 0.7071067811865476;

struct Candidate {
    double gain, test, value;
};

ROUTINE double entropy(const double* counts, int classes, double& total) {
    double spread = total = 0;
    for (int k = 0; k < classes; k++)
        if (counts[k] > 0) total += counts[k], spread -= counts[k] * log2(counts[k]);
    return total > 0 ? (spread + total * log2(total)) / total : 0.0;
}

DEVICE double gain_of(double before, const double* branches, int count, int classes) {
    double total = 0, after = 0, weight;
    int large = 0;
    for (int b = 0; b < count; b++) {
        const double bits = entropy(branches + (i64)b * (classes + 1), classes, weight);
        total += weight, after += weight * bits;
    }
    for (int b = 0; b < count; b++) {
        weight = 0;
        for (int k = 0; k < classes; k++) weight += branches[(i64)b * (classes + 1) + k];
        large += weight / total > MIN_BRANCH;
    }
    return large >= 2 ? before - after / total : -INFINITE;
}

DEVICE double normal_cdf(double z) {
    const double x = z * ROOT_HALF;
    if (fabs(x) < ROOT_HALF) return 0.5 + 0.5 * erf(x);
    const double tail = 0.5 * erfc(fabs(x));
    return x > 0 ? 1 - tail : tail;
}

ROUTINE int divide(Array<double, 2> table, i64 at, int test, double value, double* branches) {
    const int classes = table.shape[0], count = test == MULTIWAY ? (int)value : 2;
    for (i64 n = 0; n < (i64)count * (classes + 1); n++) branches[n] = 0;
    for (int k = 0; k < classes; k++) {
        const double *own = &table[k][at], weight = own[WEIGHT];
        const auto add = [&](i64 b, double more) {
            branches[b * (classes + 1) + k] += more, branches[b * (classes + 1) + classes] = k + 1;
        };
        if (weight == 0) continue;
        if (test != THRESHOLD) {
            for (int c = 0; c < own[LENGTH]; c++) add(test == MULTIWAY ? c : c != value, own[COUNTS + c]);
        } else if (value < own[LOW] || value >= own[HIGH]) {
            add(value < own[LOW], weight);
        } else {
            const double spread = deviation(own), offset = value - own[MEAN];
            double equal = offset == 0 ? weight : 0.0, below = offset < 0 ? weight : 0.0;
            if (spread > 0) {
                equal = NORMAL / spread * exp(-(offset * offset / (2 * spread * spread))) * weight;
                below = normal_cdf(offset / spread) * weight - equal;
            }
            add(0, below + equal), add(1, fmax(weight - equal - below, 0.0));
        }
    }
    return count;
}

DEVICE Candidate best_test(Array<double, 2> table, i64 at, bool nominal, double before, double* branches) {
    double low = INFINITE, high = -INFINITE;
    int length = 0;
    for (int k = 0; k < table.shape[0]; k++) {
        const double* own = &table[k][at];
        if (own[WEIGHT] == 0) continue;
        if (nominal) length = own[LENGTH] > length ? (int)own[LENGTH] : length;
        else low = fmin(low, own[LOW]), high = fmax(high, own[HIGH]);
    }
    Candidate best = {-INFINITE, NO_TEST, 0};
    for (int n = 0; n < (nominal ? length + 1 : THRESHOLDS); n++) {
        const int test = !nominal ? THRESHOLD : n ? EQUALS : MULTIWAY;
        const double value = !nominal ? (high - low) / (THRESHOLDS + 1.0) * (n + 1) + low : n ? n - 1 : length;
        if (test == EQUALS && length <= 2) break;
        if (!nominal && !(low < value && value < high)) continue;
        const double gain = gain_of(before, branches, divide(table, at, test, value, branches), table.shape[0]);
        if (best.test == NO_TEST || gain > best.gain) best = {gain, (double)test, value};
    }
    return best;
}
}  // namespace splits

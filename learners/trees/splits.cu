// One thread's search for the best split on a column, as in splits.py.
#pragma once
#include "bayes/statistics.cu"

namespace splits {
using namespace stat;
using floats::flushed;
enum { NO_TEST, THRESHOLD, EQUALS, MULTIWAY };
constexpr int THRESHOLDS = 10;
constexpr double MIN_BRANCH = 0.01, ROOT_HALF = 0.7071067811865476, ROOT_TWO_PI = 2.5066282746310002;
constexpr double MAX_PEAK = 1 << 20;

struct Candidate {
    double gain, test, value;
};

ROUTINE double entropy(const double* counts, int classes, double& total) {
    double spread = total = 0;
    for (int k = 0; k < classes; k++)
        if (counts[k] > 0) total += counts[k], spread -= counts[k] * floats::log2(counts[k]);
    return total > 0 ? flushed(flushed(spread + total * floats::log2(total)) / total) : 0.0;
}

DEVICE double gain_of(double before, const double* branches, int count, int classes) {
    double total = 0, after = 0, weight;
    int large = 0;
    for (int b = 0; b < count; b++) {
        const double bits = entropy(branches + (i64)b * (classes + 1), classes, weight);
        total += weight, after += flushed(weight * bits);
    }
    for (int b = 0; b < count; b++) {
        weight = 0;
        for (int k = 0; k < classes; k++) weight += branches[(i64)b * (classes + 1) + k];
        large += weight / total > MIN_BRANCH;
    }
    return large >= 2 ? before - after / total : -INFINITE;
}

DEVICE double polynomial(double, double total) { return total; }

template <class... Rest> DEVICE double polynomial(double x, double total, double coefficient, Rest... rest) {
    return polynomial(x, total * x + coefficient, rest...);
}

DEVICE double normal_cdf(double z) {
    const double x = z * ROOT_HALF, size = fmin(fabs(x), 27.0);
    double tail;
    if (size < 1) {
        const double above = polynomial(x * x, 9.60497373987051638749, 90.0260197203842689217, 2232.00534594684319226,
                                        7003.32514112805075473, 55592.3013010394962768);
        const double below = polynomial(x * x, 1.0, 33.5617141647503099647, 521.357949780152682795,
                                        4594.32382970980127987, 22629.0000613890926246, 49267.3942608635921086);
        const double error_function = x * above / below;
        if (size < ROOT_HALF) return 0.5 + 0.5 * error_function;
        tail = 0.5 * (1 - fabs(error_function));
    } else {
        const double above = polynomial(size, 2.46196981473530512524e-10, 0.564189564831068821977,
                                        7.46321056442269912687, 48.6371970985681366614, 196.520832956077098242,
                                        526.445194995477358631, 934.528527171957607540, 1027.55188689515710272,
                                        557.535335369399327526);
        const double below = polynomial(size, 1.0, 13.2281951154744992508, 86.7072140885989742329,
                                        354.937778887819891062, 975.708501743205489753, 1823.90916687909736289,
                                        2246.33760818710981792, 1656.66309194161350182, 557.535340817727675546);
        tail = flushed(0.5 * (floats::exp(-size * size) * above / below));
    }
    return x > 0 ? 1 - tail : tail;
}

ROUTINE int divide(Array<double, 2> table, i64 at, int test, double value, double* branches) {
    const int classes = table.shape[0], count = test == MULTIWAY ? (int)value : 2;
    for (i64 n = 0; n < (i64)count * (classes + 1); n++) branches[n] = 0;
    for (int k = 0; k < classes; k++) {
        const double *stats = &table[k][at], weight = stats[WEIGHT];
        const auto add = [&](i64 b, double more) {
            branches[b * (classes + 1) + k] += more, branches[b * (classes + 1) + classes] = k + 1;
        };
        if (weight == 0) continue;
        if (test != THRESHOLD) {
            for (int c = 0; c < stats[LENGTH]; c++) add(test == MULTIWAY ? c : c != value, stats[COUNTS + c]);
        } else if (value < stats[LOW] || value >= stats[HIGH]) {
            add(value < stats[LOW], weight);
        } else {
            const double spread = deviation(stats), offset = value - stats[MEAN];
            double equal = offset == 0 ? weight : 0.0, below = offset < 0 ? weight : 0.0;
            if (spread > 0) {
                const double peak = 1 / (ROOT_TWO_PI * spread);
                equal = flushed(flushed(peak * floats::exp(-(offset * offset / (2 * spread * spread)))) * weight);
                if (peak > MAX_PEAK) equal = 0;
                below = flushed(flushed(normal_cdf(offset / spread) * weight) - equal);
            }
            add(0, flushed(below + equal)), add(1, fmax(weight - equal - below, 0.0));
        }
    }
    return count;
}

DEVICE Candidate best_test(Array<double, 2> table, i64 at, bool nominal, double before, double* branches) {
    double low = INFINITE, high = -INFINITE;
    int length = 0;
    for (int k = 0; k < table.shape[0]; k++) {
        const double* stats = &table[k][at];
        if (stats[WEIGHT] == 0) continue;
        if (nominal) length = stats[LENGTH] > length ? (int)stats[LENGTH] : length;
        else low = fmin(low, stats[LOW]), high = fmax(high, stats[HIGH]);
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

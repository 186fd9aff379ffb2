// Each column's distribution within each class, as in statistics.py.
#pragma once
#include "rows/model.cu"

namespace stat {
enum { WEIGHT, INVERSE, MEAN, SQUARES, LOW, HIGH, LENGTH = 2, COUNTS };
constexpr double NORMAL = 0.3989422804014327, UNDERFLOWS = -745, SETTLED = 100, FAR = 20, HEADROOM = 600;

DEVICE double deviation(const double* stats) {
    return stats[WEIGHT] > 1 ? sqrt(stats[SQUARES] / (stats[WEIGHT] - 1)) : 0.0;
}

DEVICE void note_resolution(Array<double, 2> table, unsigned at, double step) {
    for (int k = 0; k < table.shape[0]; k++) {
        double& inverse = table[k][at + INVERSE];
        if (inverse <= 0) inverse = fmin(inverse, -1 / step);
    }
}

DEVICE void add_row(Array<double, 2> table, int y, Array<unsigned, 2> layout, Array<unsigned, 1> columns,
                    const double* x, double weight) {
    each(columns.size(), [&](i64 n) {
        const double value = x[columns[n]];
        const unsigned at = layout[columns[n]][0];
        double* stats = &table[y][at];
        if (value != value) return;
        const bool first = stats[WEIGHT] == 0;
        stats[WEIGHT] += weight;
        if (layout[columns[n]][1]) {
            stats[COUNTS + (int)value] += weight;
            stats[LENGTH] = fmax(stats[LENGTH], value + 1);
            stats[INVERSE] = 1 / (stats[WEIGHT] + stats[LENGTH]);
        } else if (first) {
            stats[MEAN] = stats[LOW] = stats[HIGH] = value;
        } else {
            const double before = stats[MEAN];
            stats[MEAN] += weight * (value - before) / stats[WEIGHT];
            stats[SQUARES] += weight * (value - before) * (value - stats[MEAN]);
            stats[LOW] = fmin(stats[LOW], value), stats[HIGH] = fmax(stats[HIGH], value);
            const double spread = deviation(stats);
            if (stats[INVERSE] > 0) {
                stats[INVERSE] = 1 / spread;
            } else if (spread > 0) {
                note_resolution(table, at, stats[HIGH] - stats[LOW]);
                stats[INVERSE] = 1 / spread;
            }
        }
    });
}

// The threads share the columns to fetch the factors, and then the classes to multiply them in order.
ROUTINE bool bayes_votes(Array<double, 2> table, Array<double, 1> counts, Array<unsigned, 2> layout,
                         Array<unsigned, 1> columns, const double* x, double* votes, double* scratch) {
    const int classes = counts.size(), width = columns.size();
    double *factors = scratch + 3 * classes, *squares = factors + (i64)classes * width;
    each((i64)classes * width, [&](i64 n) {
        const unsigned j = columns[(unsigned)n / classes];
        const double value = x[j], *stats = &table[(unsigned)n % classes][layout[j][0]];
        double factor = 1, square = 0;
        if (value != value) {
        } else if (layout[j][1]) {
            factor = (stats[COUNTS + (int)value] + 1) * stats[INVERSE];
        } else if (stats[INVERSE] > 0) {
            const double distance = (value - stats[MEAN]) * stats[INVERSE];
            factor = NORMAL * stats[INVERSE], square = 0.5 * distance * distance;
        } else if (stats[WEIGHT] == 0 || value != stats[MEAN]) {
            factor = 0;
        } else if (stats[INVERSE] < 0 && (value == 0 || stats[WEIGHT] >= SETTLED)) {
            factor = -stats[INVERSE];
        }
        factors[n] = factor, squares[n] = square;
    });
    each(classes, [&](i64 k) {
        double total = 0, log_product = 0, remoteness = 0;
        for (int other = 0; other < classes; other++) total += counts[other];
        double product = counts[k] > 0 ? counts[k] / total : 0.0;
        for (i64 n = k; n < (i64)classes * width; n += classes) {
            product *= factors[n], remoteness += squares[n];
            if (1e-100 < product && product < 1e100) continue;
            product = floats::flushed(product);
            if (product != 0) log_product += floats::log(product), product = 1;
        }
        const double exponent = log_product - remoteness;
        scratch[3 * k] = product, scratch[3 * k + 1] = exponent, scratch[3 * k + 2] = remoteness;
        votes[k] = product * floats::exp(exponent);
    });
    once([&] {
        double shift = 0;
        bool voted = false, outlier = true;
        for (int k = 0; k < classes; k++) {
            const double product = scratch[3 * k], exponent = scratch[3 * k + 1], remoteness = scratch[3 * k + 2];
            if (!(product > 0 && exponent > -INFINITE)) {
                votes[k] = 0;
                continue;
            }
            if (shift == 0 && fabs(exponent) <= 400) {
                outlier = false;
            } else {
                const double log_vote = exponent + floats::log(product);
                if (!voted || log_vote - shift > HEADROOM) {
                    for (int earlier = 0; voted && earlier < k; earlier++)
                        votes[earlier] = floats::flushed(votes[earlier] * floats::exp(shift - log_vote));
                    shift = log_vote;
                }
                votes[k] = floats::exp(log_vote - shift);
                outlier &= log_vote < UNDERFLOWS && remoteness > fmax(FAR * width, 400.0);
            }
            voted = true;
        }
        scratch[0] = voted && outlier;
    });
    return scratch[0] != 0;
}
}  // namespace stat

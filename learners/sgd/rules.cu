// What both forms of SGD share, as in model.py.
#pragma once
#include "compiled/floats.cu"

namespace sgd {
enum { HINGE, LOG, SQUARED };
enum { ONE_VS_REST, MOA_BINARY, MOA_MULTICLASS };
enum { RATE, L2, LOSS, MODE, WEIGHTED, UNITS, RULES };

DEVICE double step_of(const double* rules, i64 unit, int y, double score) {
    const double sign = (rules[UNITS] == 1 ? y > 0 : y == unit) ? 1.0 : -1.0, margin = sign * score, loss = rules[LOSS];
    double slope = 1 - margin;
    if (loss == HINGE) slope = margin < 1 ? 1.0 : 0.0;
    if (loss == LOG) slope = 1 / (1 + floats::exp(margin));
    return floats::flushed(rules[RATE] * sign * slope);
}

DEVICE float shrink_of(const double* rules, i64 steps) {
    return (float)fmax(1 - rules[RATE] * rules[L2] / (double)steps, 0.0);
}

// The votes are `width` apart.
DEVICE void make_votes(const double* rules, const double* margins, i64 classes, i64 width, double* votes) {
    const bool alone = rules[UNITS] == 1, soft = rules[MODE] == ONE_VS_REST;
    for (int k = 0; k < classes; k++) votes[k * width] = 0;
    if (classes == 1) return;
    for (int unit = 0; unit < rules[UNITS]; unit++) votes[(unit + alone) * width] = margins[unit];
    double top = votes[0];
    for (int k = 1; k < classes; k++) top = votes[k * width] > top ? votes[k * width] : top;
    for (int k = 0; k < classes; k++) {
        const double margin = votes[k * width];
        votes[k * width] = !soft ? margin > 0 : margin == top ? 1.0 : fmin(floats::exp(margin - top), 1 - 0x1p-40);
    }
    if (alone && !soft) votes[0] = 1 - votes[width];
}
}  // namespace sgd

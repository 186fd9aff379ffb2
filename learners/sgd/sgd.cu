// SGD as in model.py. A warp is one unit of one setting, and thread k of it owns inputs k, k + 32, ...
enum { HINGE, LOG, SQUARED };
enum { ONE_VS_REST, MOA_BINARY, MOA_MULTICLASS };
enum { RATE, L2, LOSS, MODE, WEIGHTED, UNITS, RULES };

// Every setting has room for `units` units of `stride` weights. `steps` rows were learned before these.
KERNEL descend(const float* __restrict__ x, const int* __restrict__ y, i64 rows, i64 inputs, const double* all_rules,
               i64 settings, i64 units, i64 stride, i64 steps, float* weights, double* biases, double* margins) {
    const i64 lane = thread_id() / 32, unit = lane % units;
    const int k = threadIdx.x % 32;
    const double* rules = all_rules + lane / units * RULES;
    if (lane >= settings * units || unit >= rules[UNITS]) return;  // whole warps leave together
    const double rate = rules[RATE], l2 = rules[L2], loss = rules[LOSS];
    const bool alone = rules[UNITS] == 1;
    float* w = weights + lane * stride;
    double bias = biases[lane];
    for (i64 t = 0; t < rows; t++, x += inputs) {
        float sum = 0.0f;
        for (int j = k; j < inputs; j += 32) sum = fmaf(w[j], x[j], sum);
        const double score = warp_sum(sum) + bias;
        if (k == 0) margins[t * settings * units + lane] = score;
        if (y[t] < 0) continue;
        const double sign = (alone ? y[t] > 0 : y[t] == unit) ? 1.0 : -1.0, margin = sign * score;
        const double slope = loss == HINGE ? (margin < 1 ? 1.0 : 0.0) : loss == LOG ? 1 / (1 + exp(margin)) : 1 - margin;
        const double step = rate * sign * slope;
        const float shrink = (float)fmax(1 - rate * l2 / (double)++steps, 0.0);
        if (step == 0 && shrink == 1.0f) continue;
        bias += step;
        for (int j = k; j < inputs; j += 32) w[j] = fmaf((float)step, x[j], shrink * w[j]);
    }
    if (k == 0) biases[lane] = bias;
}

// Turns the margins into votes, which start as zeros: events by classes by the bank's `width` settings.
KERNEL vote(const double* margins, i64 rows, const double* all_rules, i64 settings, i64 units, const i64* columns,
            i64 classes, i64 width, double* all_votes) {
    const i64 i = thread_id(), setting = i % settings;
    if (i >= rows * settings || classes == 1) return;
    const double* rules = all_rules + setting * RULES;
    double *votes = all_votes + i / settings * classes * width + columns[setting], top = -1.7e308;
    const bool alone = rules[UNITS] == 1, soft = rules[MODE] == ONE_VS_REST;
    for (int unit = 0; unit < rules[UNITS]; unit++) votes[(unit + alone) * width] = margins[i * units + unit];
    for (int k = 0; k < classes; k++) top = fmax(top, votes[k * width]);
    for (int k = 0; k < classes; k++) {
        const double margin = votes[k * width];
        votes[k * width] = !soft ? margin > 0 : margin == top ? 1.0 : fmin(exp(margin - top), 1 - 0x1p-40);
    }
    if (alone && !soft) votes[0] = 1 - votes[width];
}

// Class scores as probabilities, as in probabilities.py. A thread takes one event of one setting.
#include "compiled/floats.cu"

enum { VOTES, MARGIN, SIGMOID, SOFT_CLIP };
constexpr double SHARPNESS = 20, STEP = 0x1p-24, JUST_BELOW = 1 - 0x1p-40;

DEVICE double weight_of(i64 link, double score) {
    if (link == VOTES) return score;
    if (link == SIGMOID) return 1 / (1 + floats::exp(-score));
    const double steep = SHARPNESS * rint(score / STEP) * STEP;
    return fmax(steep, 0.0) + log1p(floats::exp(-fabs(steep)));
}

template <class Real>
DEVICE void weigh(i64 link, const Real* scores, const int* predictions, i64 events, i64 classes, i64 settings,
                  double* out) {
    const i64 i = thread_id(), first = i / settings * classes * settings + i % settings;
    if (i >= events * settings) return;
    scores += first, out += first;
    if (link == MARGIN) {
        const double margin = scores[settings], lower = floats::exp(margin == margin ? -fabs(margin) : 0.0);
        const double odds = lower > JUST_BELOW && margin > 0 ? JUST_BELOW : lower;
        for (int k = 0; k < 2; k++) out[k * settings] = ((margin > 0) == (k == 1) ? 1.0 : odds) / (1 + odds);
        return;
    }
    const int chosen = predictions[i];
    const double top = weight_of(link, scores[chosen * settings]);
    const bool sound = top > 0 && top < 1e300;
    double total = 0;
    for (int k = 0; k < classes; k++) {
        const double raw = weight_of(link, scores[k * settings]), weight = !sound ? 1.0 : raw > 0 ? raw : 0.0;
        const double most = (sound ? top : 1.0) * (k < chosen ? JUST_BELOW : 1.0);
        total += out[k * settings] = weight < most ? weight : most;
    }
    for (int k = 0; k < classes; k++) out[k * settings] /= total;
}

KERNEL weigh_float32(i64 link, const float* scores, const int* predictions, i64 events, i64 classes, i64 settings,
                     double* out) {
    weigh(link, scores, predictions, events, classes, settings, out);
}

KERNEL weigh_float64(i64 link, const double* scores, const int* predictions, i64 events, i64 classes, i64 settings,
                     double* out) {
    weigh(link, scores, predictions, events, classes, settings, out);
}

// The class with the highest score, as in scores.py. A thread takes one event of one setting.

template <typename Real>
__device__ void choose(const Real* scores, i64 events, i64 classes, i64 settings, int* predictions) {
    const i64 i = thread_id();
    if (i >= events * settings) return;
    const Real* first = scores + i / settings * classes * settings + i % settings;
    int best = 0;
    for (int k = 1; k < classes; k++)
        if (first[k * settings] > first[best * settings]) best = k;
    predictions[i] = best;
}

KERNEL choose_float32(const float* scores, i64 events, i64 classes, i64 settings, int* predictions) {
    choose(scores, events, classes, settings, predictions);
}

KERNEL choose_float64(const double* scores, i64 events, i64 classes, i64 settings, int* predictions) {
    choose(scores, events, classes, settings, predictions);
}

// Counts predictions as scores.py does, a thread for each. The settings are the last axis of every array.
KERNEL count(const int* predictions, const int* truth, const i64* bins, i64 rows, i64 settings, i64 classes,
             i64 keep_confusion, int* hits, int* predicted, int* confusion) {
    const i64 i = thread_id(), t = i / settings, setting = i % settings;
    if (t >= rows || truth[t] < 0) return;
    const int guess = predictions[i];
    if (guess < 0 || guess >= classes) return;  // noticed on the host, where the totals fall short
    const i64 at = (bins[t] * classes + guess) * settings + setting;
    atomicAdd(predicted + at, 1);
    if (guess == truth[t]) atomicAdd(hits + at, 1);
    if (keep_confusion) atomicAdd(confusion + (truth[t] * classes + guess) * settings + setting, 1);
}

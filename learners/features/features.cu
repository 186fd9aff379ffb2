// The scaler and the random layer, as in scaler.py and layer.py.
#include "features/scaling.cu"
enum { SIGMOID, RELU, RELU_INC, RBF };
#define ROWS_PER_THREAD 8

// A thread follows one input down the chunk.
KERNEL scale(const double* x, const bool* is_new, i64 rows, i64 columns, const i64* column_of, const i64* slot_of,
             const i64* widths, i64 inputs, double blank, i64 mode, double* statistics, float* out) {
    const i64 j = thread_id();
    if (j >= inputs) return;
    const i64 column = column_of[j];
    const int slot = (int)slot_of[j], width = (int)widths[column];
    Input input = Input::read(statistics + j, inputs);
    for (i64 t = 0; t < rows; t++)
        out[t * inputs + j] = input.scaled(x[t * columns + column], width, slot, blank, mode, is_new[t]);
    input.write(statistics + j, inputs);
}

// A thread computes one neuron for a few rows. The weights are inputs by neurons. Rows of z are `stride` apart, and start
// with `ones` constant inputs: none or one.
KERNEL project(const float* __restrict__ x, i64 rows, i64 inputs, const float* __restrict__ weights,
               const float* biases, i64 neurons, i64 kind, double gamma, i64 ones, i64 stride, float* z) {
    const i64 j = thread_id() % neurons, first = thread_id() / neurons * ROWS_PER_THREAD;
    if (first >= rows) return;
    float a[ROWS_PER_THREAD], length[ROWS_PER_THREAD];
#pragma unroll
    for (int r = 0; r < ROWS_PER_THREAD; r++) a[r] = biases[j], length[r] = 0.0f;
    for (i64 i = 0; i < inputs; i++) {
        const float weight = weights[i * neurons + j];
#pragma unroll
        for (int r = 0; r < ROWS_PER_THREAD; r++) {
            const float value = first + r < rows ? x[(first + r) * inputs + i] : 0.0f;
            a[r] = fmaf(value, weight, a[r]);
            length[r] = fmaf(value, value, length[r]);
        }
    }
#pragma unroll
    for (int r = 0; r < ROWS_PER_THREAD; r++) {
        float output = a[r];
        if (kind == SIGMOID) output = sigmoid(output);
        if (kind == RELU && output < 0.0f) output = 0.0f;
        if (kind == RBF) output = expf((float)gamma * (output > length[r] ? 0.0f : output - length[r]));
        if (first + r < rows) z[(first + r) * stride + ones + j] = output;
        if (first + r < rows && j < ones) z[(first + r) * stride] = 1.0f;
    }
}

// relu-inc: a thread follows one neuron down the chunk. `count` is the number of new rows before it.
KERNEL raise_to_mean(const bool* is_new, i64 rows, i64 neurons, double count, double* means, i64 ones, i64 stride,
                     float* z) {
    const i64 j = thread_id();
    if (j >= neurons) return;
    double mean = means[j];
    for (i64 t = 0; t < rows; t++) {
        float& a = z[t * stride + ones + j];
        if (is_new[t]) count += 1, mean += (a - mean) * (1 / count);
        if (a < (float)mean) a = (float)mean;
    }
    means[j] = mean;
}

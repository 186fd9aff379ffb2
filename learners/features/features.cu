// The scaler and the random layer, as in scaler.py and layer.py.
enum { STANDARD, MINMAX, NONE };
enum { SIGMOID, RELU, RELU_INC, RBF };
#define CLIP 5.0
#define ROWS_PER_THREAD 8

// A thread follows one input down the chunk. A width of 0 marks a numeric column.
KERNEL scale(const double* x, const bool* is_new, i64 rows, i64 columns, const i64* column_of, const i64* slot_of,
             const i64* widths, i64 inputs, double blank, i64 mode, double* statistics, float* out) {
    const i64 j = thread_id();
    if (j >= inputs) return;
    const i64 column = column_of[j];
    const int slot = (int)slot_of[j], width = (int)widths[column];
    double* own = statistics + j;
    double count = own[0], mean = own[inputs], squares = own[2 * inputs], low = own[3 * inputs], high = own[4 * inputs];
    for (i64 t = 0; t < rows; t++) {
        double value = x[t * columns + column];
        value = value != value ? blank : width ? (int)value % width == slot : value;
        if (value != value) {
            value = mean;
        } else {
            if (is_new[t]) {
                const double change = value - mean;
                count += 1;
                mean += change / count;
                squares += change * (value - mean);
                low = count == 1 ? value : fmin(low, value);
                high = count == 1 ? value : fmax(high, value);
            }
        }
        if (mode == STANDARD) {
            const double deviation = sqrt(squares / count);
            value = deviation > 0 ? fmin(fmax((value - mean) / deviation, -CLIP), CLIP) : 0.0;
        } else if (mode == MINMAX) {
            value = high > low ? (value - low) / (high - low) : 0.0;
        }
        out[t * inputs + j] = (float)value;
    }
    own[0] = count, own[inputs] = mean, own[2 * inputs] = squares, own[3 * inputs] = low, own[4 * inputs] = high;
}

// A thread computes one neuron for a few rows. The weights are inputs by neurons.
KERNEL project(const float* __restrict__ x, i64 rows, i64 inputs, const float* __restrict__ weights,
               const float* biases, i64 neurons, i64 kind, double gamma, float* z) {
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
        if (first + r < rows) z[(first + r) * neurons + j] = output;
    }
}

// relu-inc: a thread follows one neuron down the chunk. `count` is the number of new rows before it.
KERNEL raise_to_mean(float* z, const bool* is_new, i64 rows, i64 neurons, double count, double* means) {
    const i64 j = thread_id();
    if (j >= neurons) return;
    double mean = means[j];
    for (i64 t = 0; t < rows; t++) {
        const float a = z[t * neurons + j];
        if (is_new[t]) count += 1, mean += (a - mean) * (1 / count);
        if (a < (float)mean) z[t * neurons + j] = (float)mean;
    }
    means[j] = mean;
}

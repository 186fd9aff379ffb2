// The kernels of lanes.py, on its arrays.
#include "./sketch.cu"
using namespace sketch;

constexpr int BATCH = 2048, COLUMNS = 8;
constexpr double CLIP = 1e-15;
constexpr i64 OWN_BIT = 1LL << 62;  // above those of any probability

// A lane's rows in the batch.
struct Column {
    i64* first;

    DEVICE Column(i64* batch, i64 lane) : first(batch + lane / COLUMNS * (BATCH + 1) * COLUMNS + lane % COLUMNS) {}
    DEVICE i64& operator[](i64 row) const { return first[row * COLUMNS]; }
};

// The block sorts values in shared memory, highest first, by a bitonic network. None may be the lowest number.
DEVICE void sort_falling(i64* values, int count) {
    int size = 1;
    while (size < count) size *= 2;
    for (int n = count + threadIdx.x; n < size; n += THREADS) values[n] = -0x7fffffffffffffffLL - 1;
    for (int span = 2; span <= size; span *= 2) {
        for (int gap = span / 2; gap > 0; gap /= 2) {
            __syncthreads();
            for (int pair = threadIdx.x; pair < size / 2; pair += THREADS) {
                const int low = 2 * pair - (pair & (gap - 1));
                const i64 a = values[low], b = values[low + gap];
                if ((a < b) == !(low & span)) values[low] = b, values[low + gap] = a;
            }
        }
    }
    __syncthreads();
}

// `labelled` has each event's position and its class. A thread takes one event of one lane.
KERNEL collect(const double* probabilities, const i64* labelled, i64 events, i64 classes, i64 settings, i64 lanes,
               i64 at, i64* batch) {
    const i64 n = thread_id() / lanes, lane = thread_id() % lanes;
    if (n >= events) return;
    const i64 place = classes * settings - lanes + lane;
    const unsigned long long bits = __double_as_longlong(probabilities[labelled[2 * n] * classes * settings + place]);
    Column(batch, lane)[at + n] = bits << 1 | (labelled[2 * n + 1] == place / settings);
}

// A block sorts some rows of one lane, lowest first.
KERNEL sort_run(i64* batch, i64 start, i64 stop) {
    __shared__ i64 values[BATCH];
    const Column column(batch, blockIdx.x);
    for (int n = threadIdx.x; n < stop - start; n += THREADS) values[n] = column[start + n];
    sort_falling(values, stop - start);
    for (int n = threadIdx.x; n < stop - start; n += THREADS) column[stop - 1 - n] = values[n];
}

// A thread goes down the sorted rows of one lane.
KERNEL score_run(i64* batch, i64 start, i64 stop, i64 lanes, i64 binary, double* figures) {
    const i64 lane = (i64)blockIdx.x * blockDim.x + threadIdx.x;
    if (lane >= lanes) return;
    const Column column(batch, lane);
    double true_rows = 0, true_before = 0, false_before = 0, below = 0, precisions = 0;
    double squares = 0, product = 1, loss = 0;
#pragma unroll 4
    for (i64 n = stop - 1; n >= start; n--) {
        const i64 key = column[n], following = column[most(n - 1, start)];
        const double probability = __longlong_as_double(key >> 1), own = key & 1, seen = stop - n;
        squares += (probability - own) * (probability - own);
        const double likelihood = key & 1 ? probability : 1 - binary * probability;
        product *= likelihood > CLIP ? likelihood : CLIP;
        true_rows += own;
        const double ends = n == start || (key | 1) != (following | 1), added = ends * (true_rows - true_before);
        precisions += added * true_rows * (1 / seen);
        below += added * (seen - true_rows + false_before);
        true_before += added;
        false_before += ends * (seen - true_rows - false_before);
        if (n == start || (n % 16 == 0 && product < 1e-60)) loss -= floats::log(product), product = 1;
    }
    figures[4 * lane] = 1 - below / (2 * true_rows * false_before);
    figures[4 * lane + 1] = precisions / true_rows;
    figures[4 * lane + 2] = loss;
    figures[4 * lane + 3] = stop > start && column[start] < 0 ? NOT_A_NUMBER : squares;
}

// The block copies a pair of sketches to shared memory.
DEVICE void fetch(Point (*copies)[CAPACITY], const i64* pair, const i64* sizes) {
    for (int side = 0; side < 2; side++)
        for (int n = threadIdx.x; n < sizes[side]; n += blockDim.x) copies[side][n] = ((Point*)pair)[side * CAPACITY + n];
}

// A block sorts a lane's rows, those of its class first. Then one thread for each side adds its rows to its sketch.
KERNEL sketch_batch(i64* batch, i64 rows, i64 settings, i64* pairs, i64* sizes) {
    __shared__ i64 values[BATCH];
    __shared__ short weights[BATCH];
    __shared__ Point old[2][CAPACITY];
    __shared__ int own_rows;
    const Column column(batch, blockIdx.x);
    const i64 place = blockIdx.x % settings * (gridDim.x / settings) + blockIdx.x / settings;
    pairs += place * 4 * CAPACITY, sizes += place * 2;
    fetch(old, pairs, sizes);
    for (int n = threadIdx.x; n < rows; n += THREADS) {
        const i64 key = most(column[n], 0LL);
        values[n] = (key & 1) * OWN_BIT | key >> 1;
    }
    if (threadIdx.x == 0) own_rows = 0;
    sort_falling(values, rows);
    for (int n = threadIdx.x; n < rows; n += THREADS)
        if (values[n] & OWN_BIT && (n + 1 == rows || !(values[n + 1] & OWN_BIT))) own_rows = n + 1;
    __syncthreads();
    for (int n = threadIdx.x; n < own_rows; n += THREADS) values[n] -= OWN_BIT;
    __syncthreads();
    const int side = threadIdx.x / 32;
    if (threadIdx.x % 32 || side > OWN) return;
    const int first = side == OWN ? 0 : own_rows;
    const BatchPoints points = {values + first, weights + first};
    const int count = summarize(points, side == OWN ? own_rows : rows - own_rows);
    sizes[side] = absorb(old[side], sizes[side], points, count, (Point*)pairs + side * CAPACITY);
}

// A block takes a lane: a warp for each side's sketch, and a third for the areas.
KERNEL close_period(const i64* open_pairs, i64* open_sizes, i64* pairs, i64* sizes, double* found) {
    __shared__ Point open[2][CAPACITY], old[2][CAPACITY];
    const i64 place = blockIdx.x;
    pairs += place * 4 * CAPACITY, sizes += place * 2, open_sizes += place * 2;
    const int own_size = open_sizes[OWN], others_size = open_sizes[OTHERS], side = threadIdx.x / 32;
    fetch(open, open_pairs + place * 4 * CAPACITY, open_sizes);
    fetch(old, pairs, sizes);
    __syncthreads();
    if (threadIdx.x % 32) return;
    if (side > OWN) return areas(open[OWN], own_size, open[OTHERS], others_size, found + 2 * place);
    const int count = side == OWN ? own_size : others_size;
    sizes[side] = absorb(old[side], sizes[side], (const Point*)open[side], count, (Point*)pairs + side * CAPACITY);
    open_sizes[side] = 0;
}

// The row protocol of model.py on the device, where a composition is a type such as Bagging<Tree<Sgd>>.
//
// A struct's data is attributes of the Python class of its name. structs.py declares them, as FIELDS_OF_<name>. One warp
// runs an instance: its threads all follow the same branches, and write only within `each` and `once`. The arithmetic
// is the CPU's, in the CPU's order.
#pragma once
#include "compiled/floats.cu"

template <class T, int N> struct Array {
    T* data;
    i64 shape[N];

    DEVICE Array<T, N - 1> operator[](i64 i) const {
        CHECK(0 <= i && i < shape[0]);
        Array<T, N - 1> part;
#pragma unroll
        for (int axis = 1; axis < N; axis++) part.shape[axis - 1] = shape[axis];
        part.data = data + i * part.size();
        return part;
    }

    DEVICE i64 size() const {
        i64 size = 1;
#pragma unroll
        for (int axis = 0; axis < N; axis++) size *= shape[axis];
        return size;
    }
};

template <class T> struct Array<T, 1> {
    T* data;
    i64 shape[1];

    DEVICE T& operator[](i64 i) const {
        CHECK(0 <= i && i < shape[0]);
        return data[i];
    }

    DEVICE i64 size() const { return shape[0]; }
};

DEVICE int lane() { return threadIdx.x % 32; }

template <class Body> DEVICE void each(i64 count, Body body) {
    __syncwarp();
    for (i64 n = lane(); n < count; n += 32) body(n);
    __syncwarp();
}

template <class Body> DEVICE void once(Body body) {
    each(1, [&](i64) { body(); });
}

template <class Part> DEVICE void clear(Part part) {
    each(part.size(), [&](i64 n) { part.data[n] = 0; });
}

// Copies the first `count` entries along the first axis, or all.
template <class Part> DEVICE void assign(Part target, Part source, i64 count = -1) {
    const i64 size = count < 0 ? source.size() : source.size() / source.shape[0] * count;
    each(size, [&](i64 n) { target.data[n] = source.data[n]; });
}

// The warps that share a call. Only the outermost ensemble has more than one, and divides its members among them.
struct Team {
    int warp, warps;
    i64 stride;  // from one warp's scratch to the next one's

    DEVICE void sync() const {
        if (warps > 1) __syncthreads();
        else __syncwarp();
    }

    template <class Body> DEVICE void first(Body body) const {
        sync();
        if (warp == 0) body();
        sync();
    }

    template <class Body> DEVICE void each(i64 count, Body body) const {
        sync();
        for (i64 n = 32 * warp + lane(); n < count; n += 32 * warps) body(n);
        sync();
    }
};

DEVICE Team alone() { return {0, 1, 0}; }

// A pool on the device may be smaller than the CPU's, so an instance has a slot here. Its number keys its random draws.
struct Instance {
    i64 slot, number;

    DEVICE Instance child(i64 each, i64 n) const { return {slot * each + n, number * each + n}; }
};

struct Row {
    const double* x;
    i64 stamp;        // which no other event has
    int* alarms;      // of this event and setting
    int* pools_full;  // set when a pool must grow before the next event

    DEVICE Row with(const double* other) const { return {other, stamp, alarms, pools_full}; }
};

// What a learner inherits. Every method gets scratch memory, of which it may keep `scratch` numbers for itself.
struct RowModel {
    enum { STAMP };                        // of an entry in the memo of the latest vote, as in memo.py
    static constexpr bool SHARED = false;  // whether a whole team calls its `vote` and `learn`
    static constexpr bool VOTERS = false;  // whether `vote` leaves its members' votes at the start of the scratch

    DEVICE void prepare(Team, Row, bool, double*) const {}
};

struct NoLearner : RowModel {
    i64 unused;

    DEVICE void vote(Team, Instance, Row, double*, double*) const {}
    DEVICE void learn(Team, Instance, Row, int, double, double*) const {}
    DEVICE void reset(i64) const {}
    DEVICE void copy(i64, i64) const {}
};

template <class Model> DEVICE void vote_as(Team team, const Model& model, Instance i, Row row, double* votes, double* s) {
    if constexpr (Model::SHARED) model.vote(team, i, row, votes, s);
    else team.first([&] { model.vote(alone(), i, row, votes, s); });
}

template <class Model>
DEVICE void learn_as(Team team, const Model& model, Instance i, Row row, int y, double weight, double* s) {
    if constexpr (Model::SHARED) model.learn(team, i, row, y, weight, s);
    else team.first([&] { model.learn(alone(), i, row, y, weight, s); });
}

DEVICE int winner(const double* votes, i64 classes) {
    int best = 0;
    for (int k = 1; k < classes; k++)
        if (votes[k] > votes[best]) best = k;
    return best;
}

DEVICE void normalize(double* target, const double* votes, i64 classes) {
    double total = 0;
    for (int k = 0; k < classes; k++) total += votes[k];
    for (int k = 0; k < classes; k++) target[k] = total > 0 ? floats::flushed(votes[k] / total) : 0.0;
}

DEVICE unsigned long long mix(unsigned long long bits) {
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ull;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBull;
    return bits ^ bits >> 31;
}

// An instance's random number for this draw, counted from 1.
DEVICE double uniform(i64 key, Instance i, i64 draw) {
    return (mix(mix((unsigned long long)key + i.number) + draw * 0x9E3779B97F4A7C15ull) >> 11) * 0x1p-53;
}

// The scaler and the random layer for one row, which a team shares. They round as the CPU's do.
#pragma once
#include "features/scaling.cu"
#include "rows/model.cu"

struct Scaler {
    FIELDS_OF_Scaler

    DEVICE void transform(Team team, const double* x, bool is_new, float* out) const {
        team.each(inputs, [&](i64 j) {
            Input input = Input::read(statistics.data + j, inputs);
            out[j] = input.scaled(x[column_of[j]], widths[column_of[j]], slot_of[j], blank, mode, is_new);
            input.write(statistics.data + j, inputs);
        });
    }
};

// As in simd.py.
DEVICE float rough_exp(float x) {
    x = x < -88.0f ? -88.0f : x > 88.0f ? 88.0f : x;
    const float rounder = 12583039.0f, biased = fmaf(x, 1.4426950408889634f, rounder), n = biased - rounder;
    const float r = fmaf(n, 2.1219444005469057e-4f, fmaf(n, -0.693359375f, x));
    float series = fmaf(fmaf(fmaf((float)(1.0 / 720), r, (float)(1.0 / 120)), r, (float)(1.0 / 24)), r, (float)(1.0 / 6));
    series = fmaf(fmaf(fmaf(series, r, 0.5f), r, 1.0f), r, 1.0f);
    return series * __int_as_float((int)((unsigned)__float_as_int(biased) << 23));
}

struct RandomLayer {
    FIELDS_OF_RandomLayer

    enum { SIGMOID, RELU, RELU_INC, RBF };

    DEVICE void transform(Team team, const float* x, bool is_new, double* z) const {
        const int inputs = weights.shape[1];
        if (kind == RELU_INC && is_new) team.each(1, [&](i64) { count[0] += 1; });
        double length = 0;
        for (int i = 0; i < inputs && kind == RBF; i++) length += (double)x[i] * x[i];
        team.each(neurons, [&](i64 j) {
            const float* neuron = weights[j / 16].data + j % 16;
            float a = biases[j];
            for (int i = 0; i < inputs; i++) a = fmaf(x[i], neuron[16 * i], a);
            if (kind == SIGMOID) a = 1.0f / (1.0f + rough_exp(-a));
            if (kind == RELU && a < 0.0f) a = 0.0f;
            if (kind == RELU_INC && is_new) means[j] += (a - means[j]) * (1 / count[0]);
            if (kind == RELU_INC && a < (float)means[j]) a = (float)means[j];
            if (kind == RBF) a = rough_exp((float)gamma * (a > (float)length ? 0.0f : a - (float)length));
            z[j] = a;
        });
    }
};

// SGD inside another learner. Half a warp takes a unit, and sums as the CPU's 16 lanes do.
#pragma once
#include "features/row.cu"
#include "sgd/rules.cu"

struct Sgd : RowModel {
    FIELDS_OF_Sgd

    DEVICE void prepare(Team team, Row row, bool is_new, double*) const {
        scaler.transform(team, row.x, is_new, inputs.data);
    }

    ROUTINE void vote(Team, Instance i, Row, double* votes, double* s) const {
        score(i.slot, s);
        once([&] { sgd::make_votes(rules.data, s, classes, 1, votes); });
    }

    ROUTINE void learn(Team, Instance i, Row, int y, double weight, double* s) const {
        const int units = rules[0][sgd::UNITS], stride = weights.shape[3];
        score(i.slot, s);
        each(units, [&](i64 unit) {
            s[unit] = sgd::step_of(rules.data, unit, y, s[unit]) * (rules[0][sgd::WEIGHTED] != 0 ? weight : 1.0);
            biases[0][i.slot][unit] += s[unit];
            if (unit == 0) steps[i.slot] += 1;
        });
        const float shrink = sgd::shrink_of(rules.data, steps[i.slot]);
        for (int unit = 0; unit < units; unit++) {
            const Array<float, 1> w = weights[0][i.slot][unit];
            const float step = s[unit];
            if (s[unit] != 0 || shrink != 1) each(stride, [&](i64 j) { w[j] = fmaf(step, inputs.data[j], shrink * w[j]); });
        }
    }

    DEVICE void reset(i64 i) const {
        clear(weights[0][i]), clear(biases[0][i]);
        once([&] { steps[i] = 0; });
    }

    DEVICE void copy(i64 i, i64 j) const {
        assign(weights[0][j], weights[0][i]), assign(biases[0][j], biases[0][i]);
        once([&] { steps[j] = steps[i]; });
    }

    DEVICE void score(i64 i, double* margins) const {
        const int units = rules[0][sgd::UNITS];
        __syncwarp();
        for (int first = 0; first < units; first += 2) {
            const int unit = first + lane() / 16;
            float sum = 0.0f;
            for (int j = lane() % 16; j < weights.shape[3] && unit < units; j += 16)
                sum = fmaf(weights[0][i][unit][j], inputs.data[j], sum);
            for (int distance = 8; distance > 0; distance /= 2) sum += __shfl_xor_sync(0xffffffffu, sum, distance);
            if (lane() % 16 == 0 && unit < units) margins[unit] = sum + biases[0][i][unit];
        }
        __syncwarp();
    }
};

// kNN inside another learner, with one k. The threads share the window's rows to vote, and its columns to learn.
#pragma once
#include "knn/distance.cu"
#include "rows/model.cu"

struct Knn : RowModel {
    FIELDS_OF_Knn

    enum { LOW, HIGH, AT_LOW, AT_HIGH };

    ROUTINE void vote(Team, Instance i, Row row, double* votes, double* s) const {
        const Array<double, 2> window = rows[i.slot], spans = ranges[i.slot];
        const i64 columns = nominal.size(), count = seen[i.slot] < window.shape[1] ? seen[i.slot] : window.shape[1];
        double *scales = s, *distances = s + columns;
        each(columns, [&](i64 j) {
            if (!ranges_known[i.slot]) measure(window[j].data, count, spans[j].data);
            scales[j] = spans[j][HIGH] > spans[j][LOW] ? 1 / (spans[j][HIGH] - spans[j][LOW]) : 0.0;
        });
        once([&] { ranges_known[i.slot] = true; });
        each(count, [&](i64 n) {
            double sum = 0;
            for (i64 j = 0; j < columns; j++) sum += squared_gap(window[j][n], row.x[j], nominal[j], spans[j][LOW], scales[j]);
            distances[n] = sum;
        });
        double bound = -1;  // it rises to the next distance, until enough rows lie within it
        for (i64 within = 0; within < ks[0] && within < count && bound < INFINITE;) {
            double next = INFINITE;
            int ties = 0;
            for (i64 n = lane(); n < count; n += 32) {
                if (distances[n] > bound && distances[n] < next) next = distances[n], ties = 0;
                ties += distances[n] == next;
            }
            for (int distance = 16; distance > 0; distance /= 2) {
                const double other = __shfl_xor_sync(0xffffffffu, next, distance);
                const int its_ties = __shfl_xor_sync(0xffffffffu, ties, distance);
                ties = other < next ? its_ties : other == next ? ties + its_ties : ties, next = fmin(next, other);
            }
            bound = next, within += ties;
        }
        each(classes, [&](i64 k) { votes[k] = 0; });
        each(count, [&](i64 n) {
            if (distances[n] <= bound) atomicAdd(votes + labels[i.slot][n], 1.0);
        });
    }

    ROUTINE void learn(Team, Instance i, Row row, int y, double, double*) const {
        const i64 window = rows.shape[2], slot = seen[i.slot] % window;
        each(nominal.size(), [&](i64 j) {
            double *column = rows[i.slot][j].data, *span = ranges[i.slot][j].data;
            const double old = column[slot];
            column[slot] = row.x[j];
            if (!ranges_known[i.slot]) return;
            include(row.x[j], span);
            if (seen[i.slot] < window || old != old) return;
            span[AT_LOW] -= old == span[LOW], span[AT_HIGH] -= old == span[HIGH];
            if (span[AT_LOW] == 0 || span[AT_HIGH] == 0) measure(column, window, span);
        });
        once([&] { labels[i.slot][slot] = y, seen[i.slot] += 1; });
    }

    DEVICE void reset(i64 i) const {
        once([&] { seen[i] = 0, ranges_known[i] = false; });
    }

    DEVICE void copy(i64 i, i64 j) const {
        assign(rows[j], rows[i]), assign(labels[j], labels[i]);
        once([&] { seen[j] = seen[i], ranges_known[j] = false; });
    }

    DEVICE static void include(double value, double* span) {
        if (value < span[LOW]) span[LOW] = value, span[AT_LOW] = 0;
        if (value > span[HIGH]) span[HIGH] = value, span[AT_HIGH] = 0;
        span[AT_LOW] += value == span[LOW], span[AT_HIGH] += value == span[HIGH];
    }

    DEVICE static void measure(const double* column, i64 count, double* span) {
        double found[4] = {INFINITE, -INFINITE, 0, 0};
        for (i64 n = 0; n < count; n++) include(column[n], found);
        for (int n = 0; n < 4; n++) span[n] = found[n];
    }
};

// Naive Bayes, as in model.py.
#pragma once
#include "bayes/statistics.cu"

struct NaiveBayes : RowModel {
    FIELDS_OF_NaiveBayes

    DEVICE void vote(Team, Instance i, Row row, double* votes, double* s) const {
        stat::bayes_votes(tables[i.slot], counts[i.slot], layout, columns, row.x, votes, s);
    }

    DEVICE void learn(Team, Instance i, Row row, int y, double weight, double*) const {
        once([&] { counts[i.slot][y] += weight; });
        stat::add_row(tables[i.slot], y, layout, columns, row.x, weight);
    }

    DEVICE void reset(i64 i) const { clear(counts[i]), clear(tables[i]); }

    DEVICE void copy(i64 i, i64 j) const { assign(counts[j], counts[i]), assign(tables[j], tables[i]); }
};

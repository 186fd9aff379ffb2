// The filter and stacking, as in layer.py and stack.py.
#pragma once
#include "features/row.cu"

template <class Base> struct Filter : RowModel {
    FIELDS_OF_Filter

    static constexpr bool SHARED = Base::SHARED, VOTERS = Base::VOTERS;

    ROUTINE void prepare(Team team, Row row, bool is_new, double* s) const {
        scaler.transform(team, row.x, is_new, inputs.data);
        layer.transform(team, inputs.data, is_new, z.data);
        base.prepare(team, row.with(z.data), is_new, s);
    }

    DEVICE void vote(Team team, Instance i, Row row, double* votes, double* s) const {
        base.vote(team, i, row.with(z.data), votes, s);
    }

    DEVICE void learn(Team team, Instance i, Row row, int y, double weight, double* s) const {
        base.learn(team, i, row.with(z.data), y, weight, s);
    }

    DEVICE void reset(i64 i) const { base.reset(i); }

    DEVICE void copy(i64 i, i64 j) const { base.copy(i, j); }
};

// Only where it has one instance, since instances would have to take turns at the top's scaler.
template <class Below, class Top> struct Stacking : RowModel {
    FIELDS_OF_Stacking

    static constexpr bool SHARED = true;

    DEVICE void prepare(Team team, Row row, bool is_new, double* s) const {
        const i64 classes = voters.shape[1];
        below.prepare(team, row, is_new, s);
        vote_as(team, below, {0, 0}, row, voters.data, s);
        const double* votes = Below::VOTERS ? s : voters.data;
        team.each(voters.shape[0], [&](i64 m) { normalize(features.data + m * classes, votes + m * classes, classes); });
        top.prepare(team, row.with(features.data), is_new, s);
    }

    DEVICE void vote(Team team, Instance i, Row row, double* votes, double* s) const {
        vote_as(team, top, i, row.with(features.data), votes, s);
    }

    DEVICE void learn(Team team, Instance i, Row row, int y, double weight, double* s) const {
        learn_as(team, top, i, row.with(features.data), y, weight, s);
        learn_as(team, below, i, row, y, weight, s);
    }
};

// Bagging and the adaptive random forest, as in bagging.py and forest.py.
//
// The team's scratch starts with each member's votes, and then has a number for each member.
#pragma once
#include "drift/adwin.cu"

struct Ensemble : RowModel {
    FIELDS_OF_Ensemble

    static constexpr bool SHARED = true, VOTERS = true;

    // Gives each member to a warp, with that warp's scratch.
    template <class Body> DEVICE void each_member(Team team, double* s, Body body) const {
        team.sync();
        for (i64 m = team.warp; m < members; m += team.warps) body(m, s + scratch + team.warp * team.stride);
        team.sync();
    }

    // The members draw in their order, whichever warp is first.
    DEVICE int weight_of(Instance i, i64 m) const {
        const double number = uniform(key, i, draws[i.slot] + m + 1);
        int k = 0;
        while (k < poisson.size() && poisson[k] <= number) k++;
        return k;
    }

    template <class Weight> DEVICE void add_up(Team team, double* votes, double* s, Weight weight) const {
        team.each(members, [&](i64 m) { normalize(s + m * classes, s + m * classes, classes); });
        team.each(classes, [&](i64 k) {
            double sum = 0;
            for (i64 m = 0; m < members; m++) sum += floats::flushed(weight(m) * s[m * classes + k]);
            votes[k] = sum;
        });
    }
};

template <class Base> struct Bagging : Ensemble {
    FIELDS_OF_Bagging

    DEVICE void prepare(Team team, Row row, bool is_new, double* s) const { base.prepare(team, row, is_new, s); }

    ROUTINE void vote(Team team, Instance i, Row row, double* votes, double* s) const {
        each_member(team, s, [&](i64 m, double* warp_s) { base.vote(alone(), i.child(members, m), row, s + m * classes, warp_s); });
        add_up(team, votes, s, [](i64) { return 1.0; });
    }

    ROUTINE void learn(Team team, Instance i, Row row, int y, double weight, double* s) const {
        double* rising = s + members * classes;
        each_member(team, s, [&](i64 m, double* warp_s) {
            if (const int k = weight_of(i, m)) base.learn(alone(), i.child(members, m), row, y, weight * k, warp_s);
            if (delta == 0) return;
            base.vote(alone(), i.child(members, m), row, s + m * classes, warp_s);
            once([&] { rising[m] = adwin::rises(windows[i.slot][m].data, winner(s + m * classes, classes) != y, delta); });
        });
        team.first([&] {
            once([&] { draws[i.slot] += members; });
            bool alarm = false;
            for (i64 m = 0; m < members && delta != 0; m++) alarm |= rising[m] != 0;
            if (!alarm) return;
            i64 worst = 0;
            for (i64 m = 0; m < members; m++)
                if (adwin::mean(windows[i.slot][m].data) > adwin::mean(windows[i.slot][worst].data)) worst = m;
            base.reset(i.slot * members + worst);
            clear(windows[i.slot][worst]);
            once([&] { atomicAdd(row.alarms, 1); });
        });
    }

    ROUTINE void reset(i64 i) const {
        clear(windows[i]);
        for (i64 m = 0; m < members; m++) base.reset(i * members + m);
    }

    ROUTINE void copy(i64 i, i64 j) const {
        assign(windows[j], windows[i]);
        for (i64 m = 0; m < members; m++) base.copy(i * members + m, j * members + m);
    }
};

template <class Base> struct Forest : Ensemble {
    FIELDS_OF_Forest

    enum { SIDE, WARNED, RIGHT, SEEN };
    enum { WARNING, DRIFT };

    DEVICE void prepare(Team team, Row row, bool is_new, double* s) const { base.prepare(team, row, is_new, s); }

    ROUTINE void vote(Team team, Instance i, Row row, double* votes, double* s) const {
        ask_members(team, i, row, s);
        add_up(team, votes, s, [&](i64 m) {
            const Array<double, 1> record = records[i.slot][m];
            return record[RIGHT] != 0 ? 100 * record[RIGHT] / record[SEEN] : 1.0;
        });
    }

    ROUTINE void learn(Team team, Instance i, Row row, int y, double weight, double* s) const {
        if (memo[i.slot][STAMP] != row.stamp) ask_members(team, i, row, s);
        each_member(team, s, [&](i64 m, double* warp_s) {
            const Array<double, 1> record = records[i.slot][m];
            const Array<double, 2> detectors = windows[i.slot][m];
            once([&] { record[RIGHT] += weight * (guesses[i.slot][m] == y), record[SEEN] += weight; });
            const int k = weight_of(i, m), side = record[SIDE];
            if (k == 0) return;
            const Instance model = i.child(2 * members, 2 * m + side), spare = i.child(2 * members, 2 * m + 1 - side);
            base.learn(alone(), model, row, y, weight * k, warp_s);
            if (record[WARNED] != 0) base.learn(alone(), spare, row, y, weight, warp_s);
            base.vote(alone(), model, row, s + m * classes, warp_s);
            double& signals = s[members * classes + m];
            once([&] {
                const double error = winner(s + m * classes, classes) != y;
                signals = adwin::rises(detectors[WARNING].data, error, warning_delta);
                signals += 2 * adwin::rises(detectors[DRIFT].data, error, delta);
            });
            if ((int)signals & 1) {
                base.reset(spare.slot), clear(detectors[WARNING]);
                once([&] { record[WARNED] = 1; });
            }
            if ((int)signals & 2) {
                if (record[WARNED] != 0) clear(detectors[WARNING]);
                base.reset(model.slot), clear(detectors[DRIFT]);
                once([&] {
                    if (record[WARNED] != 0) record[SIDE] = 1 - side;
                    record[WARNED] = record[RIGHT] = record[SEEN] = 0;
                    atomicAdd(row.alarms, 1);
                });
            }
        });
        team.each(1, [&](i64) { draws[i.slot] += members, memo[i.slot][STAMP] = 0; });
    }

    ROUTINE void reset(i64 i) const {
        clear(records[i]), clear(windows[i]);
        once([&] { memo[i][STAMP] = 0; });
        for (i64 n = 0; n < 2 * members; n++) base.reset(2 * i * members + n);
    }

    ROUTINE void copy(i64 i, i64 j) const {
        assign(records[j], records[i]), assign(windows[j], windows[i]);
        once([&] { memo[j][STAMP] = 0; });
        for (i64 n = 0; n < 2 * members; n++) base.copy(2 * i * members + n, 2 * j * members + n);
    }

    DEVICE void ask_members(Team team, Instance i, Row row, double* s) const {
        each_member(team, s, [&](i64 m, double* warp_s) {
            base.vote(alone(), i.child(2 * members, 2 * m + (int)records[i.slot][m][SIDE]), row, s + m * classes, warp_s);
            once([&] { guesses[i.slot][m] = winner(s + m * classes, classes); });
        });
        team.each(1, [&](i64) { memo[i.slot][STAMP] = row.stamp; });
    }
};

// The Hoeffding tree with one output, as in base.py and model.py. Its pools may hold fewer leaves than `most_leaves`.
#pragma once
#include "trees/splits.cu"

template <class Leaf> struct Tree : RowModel {
    FIELDS_OF_Tree

    enum { TEST, COLUMN, FIRST_CHILD, SLOT, CLASSES, STAGE };
    enum { EMPTY, GROWING, UNSEEN };
    enum { MAJORITY, BAYES, LEARNER };
    enum { NODES, LEAVES };

    DEVICE void prepare(Team team, Row row, bool is_new, double* s) const { learner.prepare(team, row, is_new, s); }

    ROUTINE void vote(Team, Instance i, Row row, double* votes, double* s) const {
        int parent, node = descend(i.slot, row.x, parent);
        node = nodes[i.slot][node][STAGE] == UNSEEN ? parent : node;
        const Array<int, 1> fields = nodes[i.slot][node];
        const Array<double, 1> totals = counts[i.slot][node], out = {votes, {totals.size()}};
        const int leaf = fields[SLOT];
        const bool is_leaf = fields[TEST] == splits::NO_TEST;
        bool outlier = false;
        if (is_leaf && leaf < learners()) learner.vote(alone(), at_leaf(i, leaf), row, votes, s);
        else if (is_leaf && predictors[0][0] == BAYES && fields[STAGE] == GROWING)
            outlier = stat::bayes_votes(tables[i.slot][leaf], totals, layout, columns_of(i.slot, leaf), row.x, votes, s);
        else assign(out, totals);
        if (!is_leaf || !adaptive[0]) return;
        once([&] { guesses[i.slot][0] = outlier ? 0 : winner(votes, totals.size()), memo[i.slot][STAMP] = row.stamp; });
        if (contests[0][i.slot][leaf][0] > contests[0][i.slot][leaf][1]) assign(out, totals);
    }

    ROUTINE void learn(Team, Instance i, Row row, int y, double weight, double* s) const {
        int parent;
        const int node = descend(i.slot, row.x, parent);
        const Array<int, 1> fields = nodes[i.slot][node];
        const Array<double, 1> totals = counts[i.slot][node];
        const int leaf = fields[SLOT], classes = totals.size();
        if (fields[TEST] != splits::NO_TEST) return;
        if (fields[STAGE] == UNSEEN) once([&] { fields[STAGE] = EMPTY, memo[i.slot][STAMP] = 0; });
        if (adaptive[0] && memo[i.slot][STAMP] != row.stamp) vote(alone(), i, row, s, s + classes);
        once([&] {
            if (adaptive[0]) {
                contests[0][i.slot][leaf][0] += weight * (fields[CLASSES] > 0 && winner(totals.data, classes) == y);
                contests[0][i.slot][leaf][1] += weight * (guesses[i.slot][0] == y);
            }
            memo[i.slot][STAMP] = 0, totals[y] += weight;
            if (fields[CLASSES] <= y) fields[CLASSES] = y + 1;
            if (fields[STAGE] == EMPTY) fields[STAGE] = GROWING, choose_columns(i, leaf);
        });
        stat::add_row(tables[i.slot][leaf], y, layout, columns_of(i.slot, leaf), row.x, weight);
        if (leaf < learners()) learner.learn(alone(), at_leaf(i, leaf), row, y, weight, s);
        double total = 0;
        int kinds = 0;
        for (int k = 0; k < classes; k++) total += totals[k], kinds += totals[k] != 0;
        if (total - marks[i.slot][node] < grace) return;
        once([&] { marks[i.slot][node] = total; });
        if (kinds > 1 && sizes[i.slot][LEAVES] + 1 < most_leaves) try_to_split(i.slot, node, row.pools_full, s);
    }

    ROUTINE void reset(i64 i) const {
        once([&] { sizes[i][NODES] = sizes[i][LEAVES] = memo[i][STAMP] = 0; });
        make_leaf(i, 0, 0, -1);
    }

    ROUTINE void copy(i64 i, i64 j) const {
        const i64 used = sizes[i][NODES] + 1, leaves = sizes[i][LEAVES] + 1;
        once([&] { memo[j][STAMP] = 0; });
        assign(sizes[j], sizes[i]);
        assign(nodes[j], nodes[i], used), assign(marks[j], marks[i], used), assign(counts[j], counts[i], used);
        assign(tables[j], tables[i], leaves), assign(chosen[j], chosen[i], leaves);
        assign(contests[0][j], contests[0][i], leaves);
        for (i64 n = 0; n < leaves && n < learners(); n++) learner.copy(i * learners() + n, j * learners() + n);
    }

    DEVICE i64 learners() const { return predictors[0][1]; }

    DEVICE Instance at_leaf(Instance i, i64 leaf) const {
        return {i.slot * learners() + leaf, i.number * most_learners + leaf};
    }

    DEVICE Array<unsigned, 1> columns_of(i64 i, i64 leaf) const { return chosen.shape[2] ? chosen[i][leaf] : columns; }

    DEVICE int descend(i64 i, const double* x, int& parent) const {
        int node = parent = 0;
        for (;;) {
            const Array<int, 1> fields = nodes[i][node];
            const int test = fields[TEST];
            if (test == splits::NO_TEST) return node;
            const double value = x[fields[COLUMN]], mark = marks[i][node];
            if (value != value) return node;
            parent = node;
            node = fields[FIRST_CHILD];
            node += test == splits::THRESHOLD ? value > mark : test == splits::EQUALS ? value != mark : (int)value;
        }
    }

    DEVICE void choose_columns(Instance i, i64 leaf) const {
        const Array<unsigned, 1> used = chosen[i.slot][leaf];
        for (i64 j = 0, count = 0; j < columns.size() && count < used.size(); j++)
            if (uniform(key, i, ++draws[i.slot]) * (columns.size() - j) < used.size() - count) used[count++] = j;
    }

    DEVICE void make_leaf(i64 i, i64 node, i64 leaf, i64 source) const {
        each(nodes.shape[2], [&](i64 n) { nodes[i][node][n] = n == SLOT ? leaf : 0; });
        once([&] { marks[i][node] = 0; });
        clear(counts[i][node]);
        clear_slot(i, leaf, source);
    }

    ROUTINE void clear_slot(i64 i, i64 leaf, i64 source) const {
        clear(tables[i][leaf]), clear(contests[0][i][leaf]);
        if (leaf < learners() && source < 0) learner.reset(i * learners() + leaf);
        else if (leaf < learners() && source != leaf) learner.copy(i * learners() + source, i * learners() + leaf);
    }

    // The first `searchers` threads share the columns, each with its own branches.
    ROUTINE void try_to_split(i64 i, i64 node, int* pools_full, double* s) const {
        using namespace splits;
        const Array<int, 1> fields = nodes[i][node];
        const i64 leaf = fields[SLOT], classes = counts.shape[2];
        const Array<double, 2> table = tables[i][leaf];
        const Array<unsigned, 1> used = columns_of(i, leaf);
        Candidate* found = (Candidate*)s;
        double *branches = s + 3 * used.size(), weight;
        const double before = entropy(counts[i][node].data, classes, weight);
        each(searchers, [&](i64 searcher) {
            double* mine = branches + searcher * most_branches * (classes + 1);
            for (i64 n = searcher; n < used.size(); n += searchers)
                found[n] = best_test(table, layout[used[n]][0], layout[used[n]][1] > 0, before, mine);
        });
        Candidate best = {-INFINITE, NO_TEST, 0};
        double second = -INFINITE;
        i64 column = -1;
        for (i64 n = 0; n < used.size(); n++) {
            if (found[n].test == NO_TEST) continue;
            if (found[n].gain >= best.gain) second = best.gain, best = found[n], column = used[n];
            else second = fmax(second, found[n].gain);
        }
        if (column < 0) {
            once([&] { fields[STAGE] = EMPTY; });
            return clear_slot(i, leaf, -1);
        }
        const double spread = floats::log2(fmax(2.0, (double)fields[CLASSES]));
        const double bound = sqrt(spread * spread * floats::log(1 / confidence) / (2 * weight));
        const i64 arity = best.test == MULTIWAY ? layout[column][1] : 2, last = sizes[i][NODES], leaves = sizes[i][LEAVES];
        if (leaves + arity > most_leaves || last + arity >= 2 * most_leaves) return;
        if (!(best.gain - second > bound || bound < tie)) return;

        const i64 seen = best.test == MULTIWAY ? (i64)best.value : 2;
        once([&] {
            divide(table, layout[column][0], best.test, best.value, branches);
            fields[TEST] = best.test, fields[COLUMN] = column, fields[FIRST_CHILD] = last + 1;
            marks[i][node] = best.value, sizes[i][NODES] += arity, sizes[i][LEAVES] += arity - 1;
            const i64 room = tables.shape[1], next = arity + most_branches;
            if (room < most_leaves && (leaves + next > room || last + next >= 2 * room)) *pools_full = 1;
        });
        for (i64 b = arity - 1; b >= 0; b--) {
            const i64 child = last + 1 + b;
            make_leaf(i, child, b ? leaves + b : leaf, b < seen ? leaf : -1);
            once([&] {
                if (b >= seen) return (void)(nodes[i][child][STAGE] = UNSEEN);
                const double* branch = branches + b * (classes + 1);
                nodes[i][child][CLASSES] = branch[classes];
                for (i64 k = 0; k < classes; k++) counts[i][child][k] = branch[k], marks[i][child] += branch[k];
            });
        }
    }
};

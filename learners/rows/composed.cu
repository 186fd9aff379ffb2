// Runs compositions of the type MODEL. A block is one setting, and takes its events in order.
#include "bayes/bayes.cu"
#include "ensembles/ensembles.cu"
#include "filters/filters.cu"
#include "knn/row.cu"
#include "sgd/row.cu"
#include "trees/tree.cu"

static_assert(sizeof(MODEL) == 8 * MODEL_WORDS, "A struct has data that structs.py does not declare");

// `places` has each setting's model and scratch as addresses, and the length of one warp's scratch. `reached` has its
// next event: a block stops early once a pool is nearly full, and sets `pools_full`.
KERNEL drive(const i64* places, const double* x, const int* y, const bool* is_new, const bool* asked,
             const bool* labelled, i64 events, i64 columns, i64 classes, i64 stamp, i64* reached, int* pools_full,
             int* alarms, double* scores) {
    const i64 setting = blockIdx.x, settings = gridDim.x;
    const MODEL& model = *(const MODEL*)places[3 * setting];
    double *votes = (double*)places[3 * setting + 1], *scratch = votes + classes;
    const Team team = {(int)threadIdx.x / 32, (int)blockDim.x / 32, places[3 * setting + 2]};
    i64 t = reached[setting];
    for (; t < events && !pools_full[setting]; t++) {
        const Row row = {x + t * columns, stamp + t, alarms + t * settings + setting, pools_full + setting};
        team.sync();
        model.prepare(team, row, is_new[t], scratch);
        if (asked[t]) {
            vote_as(team, model, {0, 0}, row, votes, scratch);
            team.each(classes, [&](i64 k) { scores[(t * classes + k) * settings + setting] = votes[k]; });
        }
        if (labelled[t]) learn_as(team, model, {0, 0}, row, y[t], 1.0, scratch);
        team.sync();
    }
    team.each(1, [&](i64) { reached[setting] = t; });
}

"""The grid that `streamsweep run DATAFILE` tries: the committee, and a few settings of every family of learners."""

from grids.grid import Grid


def starter_grid() -> Grid:
    grids = [
        Grid("committee"),
        Grid("naive-bayes"),
        Grid("rpl", activation=["sigmoid", "relu"], neurons=[100, 400], learning_rate=[0.001, 0.01, 0.1]),
        Grid("sgd", learning_rate=[0.001, 0.01, 0.1]),
        Grid("sgd-f", neurons=200, base__learning_rate=[0.001, 0.01]),
        Grid("knn", k=[1, 3, 10, 30]),
        Grid("ht", grace_period=[50, 200]),
        Grid("ht-knn"),
        Grid("lb-ht"),
        Grid("arf"),
        Grid("ssoe-fp-elm", manifold=[0, 0.3], decay=[0.9, 1]),
    ]
    return sum(grids[1:], grids[0])

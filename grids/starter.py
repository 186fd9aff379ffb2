"""The grid that `streamsweep run DATAFILE` tries: a few settings of every family of learners."""

from grids.grid import Grid


def starter_grid() -> Grid:
    return Grid("rpl", activation=["sigmoid", "relu"], neurons=[100, 400], learning_rate=[0.001, 0.01, 0.1])

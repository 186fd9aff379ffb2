"""A first look: the committee, which needs no tuning, beside tuned grids of learners, for classes and for numbers."""

from streamsweep import Grid, Stream, rank, run

classes = {
    "moving clouds": Stream.generate("rbf", rows=10_000, drift_speed=0.001),
    "swapped moons": Stream.generate("moons", rows=10_000, swaps=[4000, 7000]),
    "late labels": Stream.generate("agrawal-abrupt", rows=10_000, delay=50),
}
numbers = {
    "steady": Stream.generate("friedman", rows=10_000),
    "drifting": Stream.generate("friedman", rows=10_000, drift="recurring", at=[4000, 7000]),
}
grid = Grid("committee") + Grid("knn", k=range(1, 21)) + Grid("rpl", neurons=[100, 400], learning_rate=[0.01, 0.1])
grid += Grid("no-change")  # the baseline that repeats the latest label

accuracy = rank(run(classes, grid, out="runs/classes"), by="learner").across
rmse = rank(run(numbers, grid, out="runs/numbers"), by="learner").across
print(f"Classes: accuracy of each learner's best setting, in percent\n{(100 * accuracy).round(1)}\n")
print(f"Numbers: RMSE\n{rmse.round(2)}")

"""Each setting's seconds. The Python clocks are faked, and compiled ones only compared with each other."""

import time
from types import SimpleNamespace

import numpy as np
import pytest

from orchestrator.runs.jobs import clock
from streamsweep import Grid, Stream, run
from tests.support import build, events

SEA = Stream.generate("sea", rows=400)
NOW = SimpleNamespace(wall=0.0, cpu=0.0)


class Ticking:
    """Each lesson moves the fake clocks on by `cost` milliseconds, and the wall clock by `wait` more."""

    def __init__(self, cost=1, wait=0, every=1):
        self.cost, self.wait, self.every, self.lessons = cost, wait, every, 0

    def predict_one(self, x):
        return 0

    def learn_one(self, x, y):
        self.lessons += 1
        if self.lessons % self.every == 0:
            NOW.cpu += self.cost / 1000
            NOW.wall += (self.cost + self.wait) / 1000


class TickingScikit:
    def __init__(self, cost=1):
        self.model = Ticking(cost)

    def predict(self, x):
        return [0]

    def partial_fit(self, x, y, classes):
        self.model.learn_one(x, y)


class Working(Ticking):
    def learn_one(self, x, y):
        sum(range(1000 * self.cost))


@pytest.fixture
def fake_clocks(monkeypatch):
    clocks = SimpleNamespace(perf_counter=lambda: NOW.wall, thread_time=lambda: NOW.cpu, monotonic=time.monotonic)
    monkeypatch.setattr(clock, "time", clocks)
    monkeypatch.setattr("learners.compiled.watch.time", clocks)
    monkeypatch.setattr("learners.stopwatch.perf_counter", clocks.perf_counter)
    monkeypatch.setattr("learners.stopwatch.thread_time", clocks.thread_time)


def seconds(grid, stream=SEA, **options):
    return run(stream, grid, workers=0, progress=False, **options).seconds.values.ravel()


@pytest.mark.usefixtures("fake_clocks")
@pytest.mark.parametrize("options", [{}, {"checkpoint_every": 1e-9}, {"probabilities": True}])
@pytest.mark.parametrize("cls", [Ticking, TickingScikit])
def test_each_setting_of_a_users_class_has_its_own_time(cls, options):
    grid = Grid(cls, cost=[1, 100, 10])
    np.testing.assert_allclose(seconds(grid, **options), [0.4, 40, 4])
    np.testing.assert_allclose(seconds(Grid("temporal", base=grid), **options), [0.4, 40, 4])


@pytest.mark.usefixtures("fake_clocks")
def test_waiting_does_not_count_and_rare_work_does():
    grid = Grid(Ticking, wait=50) + Grid(Ticking, cost=1000, every=190) + Grid(Ticking)
    np.testing.assert_allclose(seconds(grid), [0.4, 2, 0.4])


@pytest.mark.usefixtures("fake_clocks")
def test_pruned_settings_keep_their_own_time():
    class Skilled(Ticking):
        def predict_one(self, x):
            return int(self.cost == 100)

    data = np.zeros((400, 1)), (np.arange(400) % 4 > 0).astype(int)
    found = seconds(Grid(Skilled, cost=[1, 100]), data, halving={"first": 0.5, "keep": 1})
    np.testing.assert_allclose(found, [0.2, 40])


def test_shared_seconds_are_divided_and_a_guests_are_its_own():
    grid = Grid("filtered", base=Grid("sgd") + Grid(Ticking, cost=[1, 2])) + Grid("knn")
    bank = build(grid.settings(), SEA.load().schema)
    bank.times.root_seconds[:] = [100 if len(model.votes) == 3 else 7 for model in bank.roots.models]
    for guest, _ in bank.times.guests:
        guest.stopwatch.seconds[0] = 30 * guest.setting["cost"]
    np.testing.assert_allclose(bank.take_seconds(np.array([3.0, 1, 1, 99])), [6, 30 + 2, 60 + 2, 7])
    assert not bank.take_seconds(np.ones(4)).any()


@pytest.mark.slow
@pytest.mark.parametrize(
    "grid",
    [
        Grid("filtered", neurons=3, base=Grid(Working, cost=[1, 300])),
        Grid("ht", leaf=Grid(Working, cost=[1, 300])),
        Grid("bagging", members=1, base=Grid(Working, cost=[1, 300])),
        Grid("arf", members=[1, 200]),
        Grid("stacked", top=Grid(Working, cost=[1, 300])),
        Grid("rpl-adaptive", interval=[1000, 2]),
        Grid("committee", lagged=[False, True]),
    ],
    ids=repr,
)
def test_more_work_takes_more_cpu_time_whatever_the_estimates(grid):
    data = Stream.generate("sea", rows=500).load()
    bank, chunk = build(grid.settings(), data.schema), events(data.x, data.y)
    for rows in slice(250), slice(250, None):  # the first loads the kernels
        bank.advance(chunk[rows])
        less, more = bank.take_seconds(np.ones(2))
    assert 0 < less < more

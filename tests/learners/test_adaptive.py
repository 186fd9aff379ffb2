import numpy as np
import pytest

from learners.features.layer import draw_neurons
from streamsweep import Grid, Stream, run
from tests.plain import features, moa
from tests.support import build, drive, events, mixed_rows, setting


def plain(s, schema, chunk):
    """Each event's prediction and width, with one unit for each class."""
    x, classes = features.scaled(features.one_hot(chunk.x, schema), chunk.new, s["scale"]), len(schema.classes)
    neurons, draws, window, outputs, found = [], iter(range(10**6)), moa.Adwin(s["delta"]), [], []
    bias, bias_velocity = np.zeros((2, classes))

    def grow(count):
        if count > 0:
            weights, biases = map(
                np.concatenate, zip(*draw_neurons("sigmoid", x.shape[1], count, 0, next(draws)), strict=True)
            )
            zeros = np.zeros(classes)
            neurons.extend(
                {"in": weights[j], "b": biases[j], "w": zeros, "v": zeros, "age": 0, "z": []} for j in range(count)
            )

    grow(s["neurons"])
    for row, label in zip(x, chunk.y, strict=True):
        z = [features.sigmoid(n["in"] @ row + n["b"]) for n in neurons]
        margins = bias + sum(n["w"] * value for n, value in zip(neurons, z, strict=True))
        found.append((margins.argmax(), len(neurons)))
        if label < 0:
            continue
        step = s["learning_rate"] * ((np.arange(classes) == label) - features.sigmoid(margins))
        bias_velocity = s["momentum"] * bias_velocity + step
        bias = bias + bias_velocity
        for n, value in zip(neurons, z, strict=True):
            n["v"] = s["momentum"] * n["v"] + step * value
            n["w"], n["z"] = n["w"] + n["v"], [*n["z"], value]
        outputs.append(label)
        if len(outputs) % s["interval"] == 0:
            mature = sorted((n for n in neurons if n["age"] >= 2), key=lambda n: np.var(n["z"]) * (n["w"] @ n["w"]))
            dropped = mature[: int(np.ceil(s["replace"] * len(neurons)))]
            bias = bias + sum(n["w"] * np.mean(n["z"]) for n in dropped)
            neurons[:] = [n | {"age": n["age"] + 1, "z": []} for n in neurons if not any(n is d for d in dropped)]
            grow(s["neurons"] - len(neurons))
        if window.rises(margins.argmax() != label):
            grow(min(int(np.ceil(s["growth"] * len(neurons))), s["max_neurons"] - len(neurons)))
    return np.array(found)


@pytest.mark.parametrize("classes", [2, 3])
def test_fast_equals_plain(classes):
    x, y, schema = mixed_rows(600, classes)
    y[350:] = (y[350:] + 1) % classes
    one = setting("rpl-adaptive", neurons=20, max_neurons=33, growth=0.5, interval=30, delta=0.1, learning_rate=0.01)
    chunk, bank = events(x, y, labelled=0.9), build([one], schema)
    expected = plain(one, schema, chunk)
    np.testing.assert_array_equal(drive(bank, chunk)[:, 0], expected[:, 0])
    np.testing.assert_array_equal(bank.records[0].values[:, 0], expected[:, 1])
    assert expected[:, 1].max() > 20


def test_it_grows_after_a_drift_within_its_maximum_and_shrinks_back():
    grid = Grid("rpl-adaptive", neurons=40, max_neurons=45, interval=100, learning_rate=0.001)
    results = run(Stream.generate("moons", rows=4000, swaps=[2000]), grid, periods=4000, workers=0, progress=False)
    width = results.trace_width.values.ravel()
    assert (width[:2000] == 40).all()
    assert width[2000:2200].max() == width.max() == 45
    assert width[-1] == 40


def test_without_adapting_it_is_rpl():
    x, y, schema = mixed_rows(200)
    fixed, still = (
        setting("rpl", learning_rate=0.001),
        setting("rpl-adaptive", growth=0, replace=0, interval=9, learning_rate=0.001),
    )
    np.testing.assert_array_equal(*(drive(build([one], schema), events(x, y)) for one in (fixed, still)))

import numpy as np

from tests.plain.features import draw_neurons, layer, one_hot, scaled, sigmoid
from tests.plain.moa import Adwin


def rpl(setting, schema, seed, chunk):
    """Each event's margins, one row and one unit for each class at a time, and the final weights."""
    x = scaled(one_hot(chunk.x, schema), chunk.new, setting["scale"])
    z = layer(x, chunk.new, setting["activation"], setting["neurons"], seed, setting.get("gamma"))
    z = np.hstack([np.ones((len(z), 1)), z])
    rate = setting["learning_rate"]
    momentum = setting["momentum"] * (rate if setting["momentum_rule"] == "scaled" else 1)
    weights, velocities = np.zeros((2, len(schema.classes), z.shape[1]))
    margins = []
    for row, label in zip(z, chunk.y, strict=True):
        margins.append(weights @ row)
        if label >= 0:
            output = sigmoid(margins[-1])
            step = rate * ((np.arange(len(output)) == label) - output)
            if setting["loss"] == "squared":
                step *= output * (1 - output)
            velocities = momentum * velocities + np.outer(step, row)
            weights = weights + velocities
    return np.array(margins), weights


def adaptive_rpl(s, schema, seed, chunk):
    """Each event's prediction and width, with one unit for each class."""
    x, classes = scaled(one_hot(chunk.x, schema), chunk.new, s["scale"]), len(schema.classes)
    neurons, draws, window, outputs, found = [], iter(range(10**6)), Adwin(s["delta"]), [], []
    bias, bias_velocity = np.zeros((2, classes))

    def grow(count):
        if count > 0:
            weights, biases = map(
                np.concatenate, zip(*draw_neurons("sigmoid", x.shape[1], count, seed, next(draws)), strict=True)
            )
            zeros = np.zeros(classes)
            neurons.extend(
                {"in": weights[j], "b": biases[j], "w": zeros, "v": zeros, "age": 0, "z": []} for j in range(count)
            )

    grow(s["neurons"])
    for row, label in zip(x, chunk.y, strict=True):
        z = [sigmoid(n["in"] @ row + n["b"]) for n in neurons]
        margins = bias + sum(n["w"] * value for n, value in zip(neurons, z, strict=True))
        found.append((margins.argmax(), len(neurons)))
        if label < 0:
            continue
        step = s["learning_rate"] * ((np.arange(classes) == label) - sigmoid(margins))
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

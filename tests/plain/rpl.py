import numpy as np

from tests.plain.features import layer, one_hot, scaled, sigmoid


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

import numpy as np

from learners.features.layer import draw_neurons


def sigmoid(a):
    return 1 / (1 + np.exp(-np.clip(a, -500, 500)))


def one_hot(x, schema):
    blocks = []
    for values, column in zip(x.T, schema.columns, strict=True):
        values = values[:, None]
        if column.categories:
            values = np.where(np.isnan(values), np.nan, values == np.arange(len(column.categories)))
        blocks.append(values)
    return np.hstack(blocks)


def scaled(x, new, scale):
    out = np.zeros(x.shape)
    for j in range(x.shape[1]):
        known = new & ~np.isnan(x[:, j])
        for t in range(len(x)):
            seen = x[: t + 1, j][known[: t + 1]]
            value = x[t, j] if not np.isnan(x[t, j]) else seen.mean() if len(seen) else 0
            if scale == "none":
                out[t, j] = value
            elif len(seen) and np.ptp(seen) > 0:
                standard = np.clip((value - seen.mean()) / seen.std(), -5, 5)
                out[t, j] = standard if scale == "standard" else (value - seen.min()) / np.ptp(seen)
    return out


def layer(x, new, activation, neurons, seed, gamma=None):
    drawn = zip(*draw_neurons(activation, x.shape[1], neurons, seed), strict=True)
    weights, biases = (np.concatenate(pieces)[:neurons].astype(float) for pieces in drawn)
    if activation == "rbf":
        return np.exp(-gamma * np.square(x[:, None] - weights).sum(axis=2))
    a = x @ weights.T + biases
    if activation == "relu-inc":
        return np.maximum(a, np.cumsum(a * new[:, None], axis=0) / np.maximum(np.cumsum(new), 1)[:, None])
    return sigmoid(a) if activation == "sigmoid" else np.maximum(a, 0)

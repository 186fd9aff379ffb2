import numpy as np


class StepKnn:
    def __init__(self, setting, schema):
        self.setting, self.schema, self.rows, self.labels = setting, schema, [], []

    def learn(self, x, y, weight):
        self.rows.append(x)
        self.labels.append(y)

    def votes(self, x):
        """For up to 1,000 steps, after which they fade."""
        if not self.rows:
            return np.zeros(len(self.schema.classes))
        roots = np.ma.masked_invalid(np.sqrt(np.abs(np.diff(self.rows, axis=0))))
        steps = np.ma.filled(roots.mean(axis=0), 0) ** 2 if len(roots) else np.zeros(len(x))
        rows, labels = (np.array(values[-self.setting["window"] :]) for values in (self.rows, self.labels))
        gaps = np.where(self.schema.sizes, rows != x, np.nan_to_num((rows - x) / np.where(steps > 0, steps, 1), nan=1))
        distances = np.square(gaps[:, steps > 0]).sum(axis=1).round(10)
        near = distances <= np.sort(distances)[: self.setting["k"]][-1]
        return np.bincount(labels[near], minlength=len(self.schema.classes))

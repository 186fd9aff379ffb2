"""Times one learner of samlb or River for peers.py, in their own environment. Prints CPU microseconds per row."""

import sys
import time
from typing import Any

import numpy as np


def samlb_model(learner: str, nominal: list[str]) -> Any:
    from samlb.framework import base

    return {
        "ht": base.HoeffdingTreeClassifier,
        "lb-ht": lambda: base.LeveragingBaggingClassifier(n_models=10),
        "arf": lambda: base.ARFClassifier(n_models=10),
        "knn": lambda: base.KNNClassifier(n_neighbors=10, window_size=1000),
    }[learner]()


def river_model(learner: str, nominal: list[str]) -> Any:
    from river import ensemble, forest, neighbors, tree

    base = tree.HoeffdingTreeClassifier(nominal_attributes=nominal)
    return {
        "ht": base,
        "lb-ht": ensemble.LeveragingBaggingClassifier(base, n_models=10, seed=1),
        "arf": forest.ARFClassifier(n_models=10, max_features=0.6, nominal_attributes=nominal, seed=1),
        "knn": neighbors.KNNClassifier(10, engine=neighbors.SWINN(maxlen=1000, seed=1), weighted=False),
    }[learner]


def main() -> None:
    peer, learner, path = sys.argv[1:]
    arrays = np.load(path)
    names = [f"x{j}" for j in range(len(arrays["sizes"]))]
    nominal = [name for name, size in zip(names, arrays["sizes"], strict=True) if size]
    model = (samlb_model if peer == "samlb" else river_model)(learner, nominal)
    rows = [dict(zip(names, row, strict=True)) for row in arrays["x"].tolist()]
    labels = arrays["y"].tolist()
    began = time.process_time()
    for row, label in zip(rows, labels, strict=True):
        model.predict_one(row)
        model.learn_one(row, label)
    print(1e6 * (time.process_time() - began) / len(rows))


if __name__ == "__main__":
    main()

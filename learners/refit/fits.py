"""One fit of a batch estimator: making it, asking it, and keeping it as bytes."""

import pickle
from abc import ABC, abstractmethod
from typing import Any, Self

import lightgbm
import numpy as np

from learners.errors import NoStateError
from learners.features.encoding import OneHot
from learners.params import Setting
from learners.plugins import Plugin
from learners.rows import declared
from learners.schema import Schema


class Fit(ABC):
    """A trained model. With classes, its labels are positions among those that its rows held."""

    @classmethod
    @abstractmethod
    def train(cls, setting: Setting, schema: Schema, seed: int, x: np.ndarray, y: np.ndarray) -> Self: ...

    @classmethod
    @abstractmethod
    def from_bytes(cls, stored: bytes, schema: Schema) -> Self: ...

    @abstractmethod
    def to_bytes(self) -> bytes: ...

    @abstractmethod
    def scores(self, x: np.ndarray) -> np.ndarray:
        """Rows by its classes' probabilities, or by the one number."""


class BoostedTrees(Fit):
    """LightGBM (Ke and others, 2017) on one thread, kept in its own text format."""

    def __init__(self, booster: lightgbm.Booster, classifies: bool) -> None:
        self.booster = booster
        self.classifies = classifies
        self.stored = b""
        self.latest: tuple[bytes | None, np.ndarray] = None, np.empty(0)  # a single row, and its scores

    @classmethod
    def train(cls, setting: Setting, schema: Schema, seed: int, x: np.ndarray, y: np.ndarray) -> Self:
        params: dict[str, Any] = {
            "objective": "regression",
            "num_leaves": setting["leaves"],
            "learning_rate": setting["learning_rate"],
            "min_data_in_leaf": min(max(len(y) // 20, 1), 20),
            "lambda_l2": 1.0,
            "max_bin": 63,
            "bin_construct_sample_cnt": max(len(y) // 5, 4000),  # finding the bins in all rows takes a third of a fit
            "seed": seed % 2**31,
            "num_threads": 1,
            "deterministic": True,
            "force_row_wise": True,
            "verbosity": -1,
        }
        if schema.classes:
            classes = int(y.max()) + 1
            params |= {"objective": "binary"} if classes == 2 else {"objective": "multiclass", "num_class": classes}
        nominal = [j for j, size in enumerate(schema.sizes) if size]
        rows = lightgbm.Dataset(x, y, categorical_feature=nominal, params=params)
        return cls(lightgbm.train(params, rows, setting["trees"]), bool(schema.classes))

    @classmethod
    def from_bytes(cls, stored: bytes, schema: Schema) -> Self:
        fit = cls(lightgbm.Booster(model_str=stored.decode()), bool(schema.classes))
        fit.stored = stored
        return fit

    def to_bytes(self) -> bytes:
        self.stored = self.stored or self.booster.model_to_string().encode()
        return self.stored

    def scores(self, x: np.ndarray) -> np.ndarray:
        if len(x) > 1:
            return self._predict(x)
        row = x.tobytes()
        if row != self.latest[0]:  # a service asks for each row twice: to predict it, and to learn it
            self.latest = row, self._predict(x)
        return self.latest[1]

    def _predict(self, x: np.ndarray) -> np.ndarray:
        scores = np.reshape(self.booster.predict(x, num_threads=1), (len(x), -1))
        return np.hstack([1 - scores, scores]) if self.classifies and scores.shape[1] == 1 else scores


class UsersEstimator(Fit):
    """An estimator in scikit-learn's convention. A missing value is its column's mean in the window."""

    def __init__(self, schema: Schema, model: Any, one_hot: bool, means: np.ndarray, classes: int) -> None:
        self.encode = OneHot(schema) if one_hot else np.asarray
        self.parts = model, one_hot, means, classes

    @classmethod
    def train(cls, setting: Setting, schema: Schema, seed: int, x: np.ndarray, y: np.ndarray) -> Self:
        given = setting["estimator"]
        plugin = declared(given)
        assert isinstance(plugin, Plugin)
        one_hot = (given.get("nominal_as") or getattr(plugin.cls, "nominal_as", None)) != "index"
        inputs = np.ma.masked_invalid(OneHot(schema)(x) if one_hot else x)
        means = inputs.mean(axis=0).filled(0)
        model = plugin.estimator(plugin.checked(given), seed)
        model.fit(np.where(inputs.mask, means, inputs.data), y.copy())
        return cls(schema, model, one_hot, means, int(y.max()) + 1 if schema.classes else 0)

    @classmethod
    def from_bytes(cls, stored: bytes, schema: Schema) -> Self:
        return cls(schema, *pickle.loads(stored))

    def to_bytes(self) -> bytes:
        import cloudpickle

        try:
            return cloudpickle.dumps(self.parts)
        except Exception as error:
            raise NoStateError(repr(error)) from error

    def scores(self, x: np.ndarray) -> np.ndarray:
        model, _, means, classes = self.parts
        inputs = self.encode(x)
        inputs = np.where(np.isnan(inputs), means, inputs)
        if classes and hasattr(model, "predict_proba"):
            return np.asarray(model.predict_proba(inputs), float)
        predictions = np.reshape(model.predict(inputs), (len(x), 1))
        if classes and not np.isin(predictions, range(classes)).all():
            raise ValueError("The estimator predicted something that is none of the classes that it was trained on")
        return (predictions == np.arange(classes) if classes else predictions).astype(float)


def kind_of_fit(setting: Setting) -> type[Fit]:
    return UsersEstimator if isinstance(setting["estimator"], dict) else BoostedTrees

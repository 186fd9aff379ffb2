"""Learning a partition, for many settings at once. One body of array code serves NumPy and CuPy."""

import operator
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from learners.bank import State
from learners.decision import choose
from learners.elm import uses_errors
from learners.elm.forgetting import WATCHED, Forgetting
from learners.elm.graph import laplacian, nearest, neighbour_count
from learners.elm.hidden import HiddenLayer, Product
from learners.elm.systems import SystemBatch
from learners.gpu import to_host
from learners.params import Setting
from learners.schema import Schema
from learners.targets import is_labelled

MAX_CLASS_WEIGHT = 50


class Engine:
    """Updates and solves the linear systems of a bank's settings. A system is a pair of matrices, U and V.

    Settings that differ only in width share a system, unless their forgetting uses their errors.
    """

    xp: Any = np
    product: Product = staticmethod(operator.matmul)
    batch_type = SystemBatch
    batch_values = 2**21  # in a batch's U

    def __init__(self, settings: Sequence[Setting], schema: Schema, seed: int) -> None:
        self.classes = self.count_targets(schema)
        self.neurons = [setting["neurons"] for setting in settings]
        chains: dict[str, list[int]] = defaultdict(list)
        for i, setting in enumerate(settings):
            system = setting if uses_errors(setting) else setting | {"neurons": 0}
            chains[repr(sorted((system | {"learner": ""}).items()))].append(i)
        self.members = [sorted(chain, key=self.neurons.__getitem__) for chain in chains.values()]
        self.widest = np.array([chain[-1] for chain in self.members])  # the setting that stands for each system
        self.leads = [settings[i] for i in self.widest]
        self.system_of, self.columns = np.zeros((2, len(settings)), np.int64)
        self.batches = self._batches()
        self.device_columns = self.xp.asarray(self.columns)

        self.forgetting = Forgetting(self.leads)
        self.uses_errors = any(map(uses_errors, self.leads))
        self.watched = WATCHED if self.forgetting.unsupervised.any() else 0
        neurons = max(*self.neurons, self.watched)
        self.layer = HiddenLayer(self.xp, settings[0], schema.inputs, neurons, seed, self.product)
        self.weighting = np.array([lead.get("class_weights", "none") for lead in self.leads])[:, None]
        self.wanted_graphs = self._wanted_graphs()
        self.counts = np.zeros((len(self.leads), self.classes))
        self.labels = np.zeros(self.classes, np.int64)  # ever learned, of each class

    def count_targets(self, schema: Schema) -> int:
        """How many columns V has."""
        return len(schema.classes)

    def targets(self, labels: np.ndarray) -> np.ndarray:
        """What each labelled row's outputs should be."""
        return (labels[:, None] == np.arange(self.classes)).astype(float)

    def classes_of(self, labels: np.ndarray) -> np.ndarray:
        """The class in which each label counts, and by which it is weighted."""
        return labels

    def memory(self) -> np.ndarray:
        """The weight of the labels that each system holds."""
        return self.counts.sum(axis=1)

    def count_errors(self, hidden: Any, labels: np.ndarray) -> np.ndarray:
        """How many of these rows each system gets wrong."""
        predictions = self.xp.empty((len(labels), len(self.neurons)), np.int32)
        choose(self.scores(hidden), predictions)
        return (to_host(predictions) != labels[:, None]).sum(axis=0)[self.widest]

    def outputs(self, hidden: Any) -> Any:
        """The outputs, as rows by V's columns by settings."""
        outputs = self.xp.concatenate([batch.scores(hidden, self.product) for batch in self.batches], axis=2)
        return outputs.take(self.device_columns, axis=2)

    def scores(self, hidden: Any) -> Any:
        """The scores, as rows by classes by settings. A class that has had no label scores minus infinity."""
        if not self.labels.any():
            return self.xp.zeros((len(hidden), self.classes, len(self.neurons)))
        scores = self.outputs(hidden)
        if not self.labels.all():
            scores += self.xp.asarray(np.where(self.labels > 0, 0, -np.inf)[:, None])
        return scores

    def learn(self, z: np.ndarray, y: np.ndarray, new: np.ndarray) -> dict[str, np.ndarray]:
        """Learn one partition, and return each setting's forgetting series. Only new rows are in the graph."""
        hidden = self.layer.outputs(z)
        labelled = is_labelled(y)
        labels = y[labelled]
        labelled_hidden = hidden[self.xp.asarray(np.flatnonzero(labelled))]
        new_hidden = hidden[self.xp.asarray(np.flatnonzero(new))]
        errors = np.zeros(len(self.leads))
        tested = len(labels) if self.labels.any() else 0
        if tested and self.uses_errors:
            errors = self.count_errors(labelled_hidden, labels)
        watched = to_host(new_hidden[:, : self.watched]) if self.watched else np.zeros(0)
        series = self.forgetting.step(errors, tested, watched, self.memory())

        rho = series["forgetting"]
        added = np.bincount(self.classes_of(labels), minlength=self.classes)
        self.labels += added
        self.counts = rho[:, None] * self.counts + self.targets(labels).sum(axis=0)
        self._update(rho, self._class_weights(added), labelled_hidden, labels, *self._graph_terms(z[new], new_hidden))
        return {name: values[self.system_of] for name, values in series.items()}

    def revise(self, z: np.ndarray, labels: np.ndarray, sign: int) -> None:
        """Add the terms of labelled rows to U and V, or with a sign of -1 take them out."""
        self.labels = self.labels + sign * np.bincount(self.classes_of(labels), minlength=self.classes)
        self.counts = self.counts + sign * self.targets(labels).sum(axis=0)
        weights = np.full(self.counts.shape, float(sign))
        no_graph = np.zeros((len(self.leads), 0))
        self._update(np.ones(len(self.leads)), weights, self.layer.outputs(z), labels, [], no_graph)

    def get_state(self) -> list[State]:
        states: list[State] = [{} for _ in self.neurons]
        shared = {"labels": self.labels.copy()}
        forgetting = self.forgetting.get_state()
        for batch in self.batches:
            for system, u, v in zip(batch.systems, batch.matrices(), to_host(batch.v), strict=True):
                for i in self.members[system]:
                    n = self.neurons[i]
                    matrices = {"u": u[:n, :n].copy(), "v": v[:n].copy(), "counts": self.counts[system].copy()}
                    states[i] = shared | forgetting[system] | matrices
        return states

    def set_state(self, states: Sequence[State]) -> None:
        leads = [states[i] for i in self.widest]
        self.labels = leads[0]["labels"].copy()
        self.counts = np.stack([state["counts"] for state in leads])
        self.forgetting.set_state(leads)
        for batch in self.batches:
            batch.u = self.xp.asarray(np.stack([leads[system]["u"] for system in batch.systems]))
            batch.v = self.xp.asarray(np.stack([leads[system]["v"] for system in batch.systems]))
            batch.beta = None

    def diverged(self) -> np.ndarray:
        finite = np.ones(len(self.leads), bool)
        for batch in self.batches:
            finite[batch.systems] = np.isfinite(to_host(batch.u)).all(axis=(1, 2))
        return ~finite[self.system_of]

    def _batches(self) -> list[SystemBatch]:
        """Group the systems by width, and note each setting's system and its column among their scores."""
        by_widths = defaultdict(list)
        for system, members in enumerate(self.members):
            by_widths[tuple(sorted({self.neurons[i] for i in members}))].append(system)
        batches = []
        column = 0
        for widths, systems in sorted(by_widths.items(), key=lambda item: item[0][-1]):
            size = max(1, self.batch_values // widths[-1] ** 2)
            for start in range(0, len(systems), size):
                some = np.array(systems[start : start + size])
                alphas = np.array([self.leads[system]["alpha"] for system in some], float)
                batches.append(self.batch_type(self.xp, some, alphas, widths, self.classes))
            for system in systems:
                for i in self.members[system]:
                    self.system_of[i] = system
                    self.columns[i] = column + widths.index(self.neurons[i])
                column += len(widths)
        return batches

    def _class_weights(self, added: np.ndarray) -> np.ndarray:
        """Each system's weight for each class. Those of classes without a label in this partition do not matter."""
        partition = added.sum() / np.maximum(np.count_nonzero(added) * added, 1)
        running = self.counts.sum(axis=1, keepdims=True) / np.maximum(np.count_nonzero(self.labels) * self.counts, 1)
        weights = np.where(self.weighting == "running", np.minimum(running, MAX_CLASS_WEIGHT), partition)
        return np.where(self.weighting == "none", 1.0, weights)

    def _wanted_graphs(self) -> dict[tuple[int | str, int], np.ndarray]:
        """Each system's coefficient for a graph, by that one's `neighbours` and `power`."""
        wanted: dict[tuple[int | str, int], np.ndarray] = defaultdict(lambda: np.zeros(len(self.leads)))
        for system, lead in enumerate(self.leads):
            if lead["manifold"]:
                wanted[lead["neighbours"], lead["power"]][system] = lead["manifold"]
        return wanted

    def _graph_terms(self, z: np.ndarray, hidden: Any) -> tuple[list[Any], np.ndarray]:
        """H'LH for each graph that is in use, and each system's coefficient for each."""
        graphs: dict[tuple[int, int], np.ndarray] = defaultdict(lambda: np.zeros(len(self.leads)))
        for (wanted, power), coefficients in self.wanted_graphs.items():
            k = neighbour_count(wanted, len(z))
            if k:
                graphs[k, power] += coefficients
        if not graphs:
            return [], np.zeros((len(self.leads), 0))
        neighbours, lengths = nearest(z, max(graphs)[0])
        bases = {k: laplacian(neighbours[:, :k], lengths[:, :k]) for k, _ in graphs}
        hidden = hidden[:, : max(self.neurons)]
        terms = []
        for k, power in graphs:
            if isinstance(bases[k], np.ndarray):
                base = self.xp.asarray(bases[k])
                smoothed = hidden
                product = self.product
            else:  # a sparse graph stays on the host
                base = bases[k]
                smoothed = to_host(hidden)
                product = operator.matmul
            for _ in range(power):
                smoothed = product(base, smoothed)
            terms.append(self.product(hidden.T, self.xp.asarray(smoothed)))
        return terms, np.column_stack(list(graphs.values()))

    def _update(
        self,
        rho: np.ndarray,
        weights: np.ndarray,
        hidden: Any,
        labels: np.ndarray,
        terms: list[Any],
        lambdas: np.ndarray,
    ) -> None:
        """Add a partition to every system. H'JH is summed from a product for each class, or each distinct J."""
        xp = self.xp
        targets = self.targets(labels)
        labels = self.classes_of(labels)
        present = np.unique(labels)
        hidden = hidden[:, : max(self.neurons)]
        kinds, kind_of = np.unique(weights[:, present], axis=0, return_inverse=True)
        if len(kinds) < len(present):
            coefficients = np.eye(len(kinds))[kind_of.ravel()]  # NumPy 2.0.0 gives it two axes
            factors = [hidden * xp.asarray(kind[np.searchsorted(present, labels), None]) for kind in kinds]
            products = [self.product(hidden.T, factor) for factor in factors]
        else:
            coefficients = weights[:, present]
            by_class = (hidden[xp.asarray(np.flatnonzero(labels == c))] for c in present)
            products = [self.product(rows.T, rows) for rows in by_class]
        terms = [*products, *terms]
        coefficients = np.hstack([coefficients, lambdas])
        sums = self.product(hidden.T, xp.asarray(targets))
        cut = xp.zeros((0, 0))
        for batch in self.batches:  # in order of width
            n = batch.neurons
            if cut.shape[1] != n * n:
                cut = xp.stack([term[:n, :n] for term in terms]).reshape(-1, n * n) if terms else xp.zeros((0, n * n))
            batch_rho = xp.asarray(rho[batch.systems])
            batch_coefficients = xp.asarray(coefficients[batch.systems])
            batch_weights = xp.asarray(weights[batch.systems])
            batch.update(batch_rho, batch_coefficients, cut, batch_weights, sums)

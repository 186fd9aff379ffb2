"""The concept of a random decision tree (Domingos and Hulten, 2000), as MOA generates it."""

from collections import deque
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from learners.errors import InputError
from learners.params import Param
from learners.schema import Column, Schema
from orchestrator.streams.data import Rows
from orchestrator.streams.generators.base import Generator, numbered, random_sources

_OWNER = "The generator 'random-tree'"
_MAX_NODES = 200_000


class _Node(NamedTuple):
    column: int = 0
    threshold: float = 0.0
    first_child: int = 0  # 0 at a leaf
    label: int = 0


class _Region(NamedTuple):
    """The rows that reach a node."""

    depth: int
    tested: frozenset[int]  # the nominal columns that are fixed
    ranges: dict[int, tuple[float, float]]  # of the numeric columns that are narrowed


class RandomTree(Generator):
    """Uniform nominal and numeric values, in the class that a random decision tree gives them."""

    params = (
        Param("classes", int, 2, "number of classes", low=2, high=1_000),
        Param("nominal_features", int, 5, "number of nominal columns, which come first", low=0, high=10_000),
        Param("numeric_features", int, 5, "number of numeric columns", low=0, high=10_000),
        Param("values", int, 5, "categories of each nominal column", low=2, high=1_000),
        Param("depth", int, 5, "greatest depth of the tree", low=1, high=100),
        Param("first_leaf_level", int, 3, "least depth of a leaf", low=0),
        Param("leaf_share", float, 0.15, "chance that a node from that depth on is a leaf", low=0, high=1),
    )

    def __init__(self, setting: Mapping[str, Any], seed: int) -> None:
        self._model, self._points = random_sources(seed, 2)
        self._setting = setting
        self._nominal = setting["nominal_features"]
        self._features = self._nominal + setting["numeric_features"]
        if not self._features:
            raise InputError(f"{_OWNER} has no features. Raise nominal_features or numeric_features.")
        categories = numbered(setting["values"])
        columns = [Column(f"x{i}", categories if i < self._nominal else None) for i in range(self._features)]
        self.schema = Schema(tuple(columns), numbered(setting["classes"]))
        self._columns, self._thresholds, self._first_children, self._labels = map(
            np.array, zip(*self._grow(), strict=True)
        )

    def sample(self, concepts: np.ndarray) -> Rows:
        x = self._points.random((len(concepts), self._features))
        x[:, : self._nominal] = np.floor(x[:, : self._nominal] * self._setting["values"])
        nodes = np.zeros(len(x), int)
        while (first_children := self._first_children[nodes]).any():
            columns = self._columns[nodes]
            values = x[np.arange(len(x)), columns]
            branches = np.where(columns < self._nominal, values, values >= self._thresholds[nodes]).astype(int)
            nodes = np.where(first_children > 0, first_children + branches, nodes)
        return x, self._labels[nodes]

    def _grow(self) -> list[_Node]:
        """The nodes, breadth first, so that those of one parent are neighbours."""
        nodes: list[_Node] = []
        waiting = deque([_Region(0, frozenset(), {})])
        while waiting:
            first_child = len(nodes) + len(waiting)
            if first_child > _MAX_NODES:
                raise InputError(f"{_OWNER}: the tree has over {_MAX_NODES:,} nodes. Lower depth or values.")
            region = waiting.popleft()
            if self._is_leaf(region):
                nodes.append(_Node(label=self._model.integers(self._setting["classes"])))
                continue
            column, threshold, children = self._split(region)
            nodes.append(_Node(column, threshold, first_child))
            waiting += children
        return nodes

    def _is_leaf(self, region: _Region) -> bool:
        if region.depth == self._setting["depth"] or len(region.tested) == self._features:
            return True
        return region.depth >= self._setting["first_leaf_level"] and self._model.random() < self._setting["leaf_share"]

    def _split(self, region: _Region) -> tuple[int, float, list[_Region]]:
        """A random test that tells rows of the region apart, and the regions of its branches."""
        column = int(self._model.integers(self._features))
        while column in region.tested:
            column = int(self._model.integers(self._features))
        depth = region.depth + 1
        if column < self._nominal:
            return column, 0.0, [_Region(depth, region.tested | {column}, region.ranges)] * self._setting["values"]
        low, high = region.ranges.get(column, (0.0, 1.0))
        threshold = self._model.uniform(low, high)
        sides = (low, threshold), (threshold, high)
        return column, threshold, [_Region(depth, region.tested, region.ranges | {column: side}) for side in sides]

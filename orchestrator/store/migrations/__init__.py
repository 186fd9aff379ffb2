"""Opening what earlier releases stored. Every migration is in this package, and those of file formats are here.

To change a file's format, add a step to its `Format`, whose version then rises by one. To correct a learner, raise its
`version` and add a `Correction`. Adding a parameter or option needs neither, if its default keeps the old behaviour.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from learners.errors import InputError
from orchestrator.store.migrations.committees import with_first_committees
from orchestrator.store.migrations.corrections import (
    CORRECTIONS,
    corrections_since,
    explain,
    first_version,
    is_current,
    upgrade_state,
)
from orchestrator.store.migrations.keys import has_same_code, settings_with_round_off, without_round_off
from orchestrator.store.migrations.pickles import origin_in, upgrade_pickled_model

__all__ = [
    "CORRECTIONS",
    "corrections_since",
    "explain",
    "first_version",
    "has_same_code",
    "is_current",
    "settings_with_round_off",
    "upgrade_pickled_model",
    "upgrade_state",
    "with_first_committees",
    "without_round_off",
]


@dataclass(frozen=True)
class Format:
    """A kind of stored file. Step n takes the content of version n, and returns that of version n + 1."""

    name: str
    steps: tuple[Callable[[Any], Any], ...] = ()

    @property
    def version(self) -> int:
        return len(self.steps) + 1

    def upgrade(self, content: Any, version: int, source: object) -> Any:
        """The content as this release would have stored it."""
        if version > self.version:
            raise InputError(
                f"{source} has format {version}, from a newer streamsweep. Upgrade streamsweep to open it."
            )
        for step in self.steps[version - 1 :]:
            content = step(content)
        return content


def _manifest_2(content: dict[str, Any]) -> dict[str, Any]:
    content["sweep"]["evaluation"]["probabilities"] = False
    return content | {"learner_versions": [first_version(json.loads(text)) for text in content["settings"]]}


def _model_2(about: dict[str, Any]) -> dict[str, Any]:
    return about | {"learner_version": first_version(about["setting"]), "date_formats": []}


def _model_3(about: dict[str, Any]) -> dict[str, Any]:
    return about | {"origin": origin_in(about.get("options", {}))}


def _without_probabilities(about: dict[str, Any]) -> dict[str, Any]:
    return about | {"probabilities": False}


def _results_2(results: Any) -> Any:
    """Also takes a subset of the results, which may have lost its attributes, and so its version."""
    if {"hits", "predicted", "recall"} <= results.variables.keys() and "label" in results.dims:
        added = {
            "min_recall": results["recall"].reduce(np.fmin.reduce, "label"),
            "precision": results["hits"] / results["predicted"].where(results["predicted"] > 0),
            "model_bytes": results["recall"].isel(label=0, drop=True) * np.nan,
        }
        results = results.assign({name: values for name, values in added.items() if name not in results.variables})
    if "setting" in results.variables and "learner_version" not in results.variables:
        settings = results.variables["setting"]
        versions = [first_version(json.loads(text)) for text in settings.values.ravel().tolist()]
        results = results.assign_coords(learner_version=(settings.dims, np.reshape(versions, settings.shape)))
    return results


MANIFEST = Format("manifest", (_manifest_2, lambda content: content))  # version 3 has more keys, all optional
PART = Format("part", (_without_probabilities,))
CHECKPOINT = Format("checkpoint", (_without_probabilities,))
MODEL = Format("model", (_model_2, _model_3))
RESULTS = Format("results", (_results_2,))
ACTIVITY = Format("activity")
CODE = Format("code")
SUBMISSION = Format("submission", (lambda record: record,))  # version 2 has more keys in its site, all optional

"""The best settings of each stream, beside the baselines."""

import json
import os
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from learners.errors import InputError, suggest
from learners.params import Param
from orchestrator.results.coordinates import flatten
from orchestrator.results.metrics import METRICS
from orchestrator.results.store import load

TOP = Param("top", int, 10, "How many settings to show for each stream.", low=1)


@dataclass(frozen=True, repr=False)
class Ranking:
    """Prints as text. `table` has a row for each stream and ranked setting."""

    table: pd.DataFrame
    text: str

    def __repr__(self) -> str:
        return self.text


def rank(results: xr.Dataset | str | os.PathLike[str], metric: str = "accuracy", top: int = 10) -> Ranking:
    """The `top` settings of each stream by a metric's mean over seeds. Only settings with every seed ok are ranked."""
    if metric not in METRICS:
        raise InputError(f"There is no metric {metric!r}. {suggest(metric, METRICS)}")
    top = TOP.check(top, "rank")
    results = results if isinstance(results, xr.Dataset) else load(results)
    labels = _labels(results)
    tables, sections = [], []
    for name in results["stream"].values:
        stream = results.sel(stream=name)
        shown = list(dict.fromkeys([metric, "accuracy", "kappa_t"]))
        table = pd.DataFrame(
            {"stream": name, "config": stream["config"], "learner": stream["learner"], "setting": labels}
        )
        table[shown] = np.stack([stream[column].values.mean(axis=1) for column in shown], axis=1)
        table = table[(stream["status"].values == "ok").all(axis=1)]
        table = table.sort_values(metric, ascending=False, kind="stable")
        table.insert(1, "rank", table[metric].rank(method="min", ascending=False, na_option="bottom").astype(int))
        tables.append(table.head(top))
        sections.append(_section(stream, table.head(top), shown))
    note = "Scores are in percent, over the whole stream that also chose the settings."
    return Ranking(pd.concat(tables, ignore_index=True), "\n\n".join([*sections, note]))


def _labels(results: xr.Dataset) -> list[str]:
    """Each setting by the parameters that tell it from the others of its learner."""
    settings = [json.loads(text) for text in results["setting"].values]
    flat = [flatten(setting) for setting in settings]
    seen = {
        (s["learner"], name, value) for s, params in zip(settings, flat, strict=True) for name, value in params.items()
    }
    values = Counter((learner, name) for learner, name, _ in seen)
    return [
        " ".join(f"{name}={value}" for name, value in params.items() if values[setting["learner"], name] > 1)
        for setting, params in zip(settings, flat, strict=True)
    ]


def _section(stream: xr.Dataset, table: pd.DataFrame, shown: list[str]) -> str:
    statuses = ", ".join(f"{n:,} {status}" for status, n in Counter(stream["status"].values.ravel()).most_common())
    flag = ", normalized over the whole file" if stream["normalized"] else ""
    lines = [f"{stream['stream'].item()}: {stream['stream_rows'].item():,} rows{flag}; cells: {statuses}"]

    def line(place: object, scores: list[str], label: str) -> str:
        cells = (score.rjust(max(len(name), 7)) for score, name in zip(scores, shown, strict=True))
        return f"{place:>4}  {'  '.join(cells)}  {label}".rstrip()

    lines.append(line("rank", shown, "setting"))
    for row in table.to_dict("records"):
        lines.append(line(row["rank"], [f"{100 * row[n]:.2f}" for n in shown], f"{row['learner']} {row['setting']}"))
    repeat = stream["no_change_accuracy"]
    for name, accuracy in (("no-change", repeat), ("majority", stream["majority_accuracy"])):
        scores = {"accuracy": accuracy, "kappa_t": (accuracy - repeat) / (1 - repeat).where(repeat < 1)}
        cells = [f"{100 * scores[n].values.mean():.2f}" if n in scores else "" for n in shown]
        lines.append(line("", cells, f"{name} (baseline)"))
    return "\n".join(lines)

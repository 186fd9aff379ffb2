"""The figures of each named table for programs: at full precision, and under the names that the results have."""

from collections.abc import Iterator
from typing import Any

from orchestrator.ranking.ablation import Ablation
from orchestrator.ranking.data_sets import baseline_score
from orchestrator.ranking.layout import Style
from orchestrator.ranking.selection import deviation
from orchestrator.ranking.standings import Standings

Records = Iterator[dict[str, Any]]


def scores(standings: Standings, style: Style) -> Records:
    """A line for each entrant and data set."""
    metric = standings.metric
    for name in [*standings.shown, *_baselines(standings, style)]:
        for data_set, selections in standings.data_sets.items():
            if name in standings.entrants:
                row = standings.row(name, selections)
            else:
                row = standings.baseline(name.removesuffix(" (baseline)"), selections)
            yield {
                standings.entrant: name,
                "data_set": data_set,
                metric: row[metric] if row else None,
                "spread": deviation(row["by_seed"][metric]) if row else None,
                "rank": standings.ranks[data_set].get(name) if data_set in standings.ranks else None,
            }


def combined(standings: Standings, style: Style) -> Records:
    """A line for each entrant, with its means over the data sets."""
    by_metric = [standings, *map(standings.reporting, standings.study.reported_metrics)]
    average = standings.ranks.mean(axis=1)
    for name in [*standings.shown, *_baselines(standings, style)]:
        record = {standings.entrant: name, "average_rank": average.get(name)}
        for part in by_metric:
            column = f"{part.metric}_over_no_change" if part.is_relative else part.metric
            if name in standings.entrants:
                record[column] = part.mean_over_data_sets(name)
            else:
                record[column] = part.baseline_mean(name.removesuffix(" (baseline)"))
        yield record


def ablation(standings: Standings, style: Style) -> Records:
    """A line for the method and for each variant on each data set."""
    found = Ablation(standings, style.reference)
    metric = standings.metric
    change = "relative_change" if found.is_relative else "change"
    for name in found.method, *found.variants:
        columns = found.standings.data_sets, found.rows(name), found.mean_changes(name), found.changes(name)
        for data_set, row, mean, by_seed in zip(*columns, strict=True):
            score = row[metric] if row else None
            yield {"variant": name, "data_set": data_set, metric: score, change: mean, "spread": deviation(by_seed)}


def data_sets(standings: Standings, style: Style) -> Records:
    """A line for each stream."""
    task = standings.study.task
    for stream in standings.study.streams:
        record = {"stream": stream.name, **stream.conditions, "rows": stream.array("stream_rows").item()}
        record["features"] = stream.array("features").item()
        if not task.numeric:
            support = stream.array("support", "seed", "label").sum(axis=0)
            record["classes"] = stream.array("classes").item()
            record["largest_class"] = support.max() / support.sum() if support.any() else None
        record["drift_points"] = len(stream.drifts)
        for name in task.baselines if style.baselines else ():
            record[f"{name.replace('-', '_')}_{task.metric}"] = baseline_score(stream, name)
        yield record


def settings(standings: Standings, style: Style) -> Records:
    """A line for each parameter of each learner's chosen setting on each stream."""
    study = standings.study
    for learner, configs in study.learners.items():
        for selection in standings.selections:
            for config in selection.by_learner.among(configs)[:1]:
                place = {"learner": learner, "stream": selection.stream.name, "config": study.configs[config]}
                parameters = study.settings.flat[config] or {"": ""}
                yield from (place | {"parameter": name, "value": str(value)} for name, value in parameters.items())


def _baselines(standings: Standings, style: Style) -> list[str]:
    return [f"{name} (baseline)" for name in standings.study.task.baselines if style.baselines]

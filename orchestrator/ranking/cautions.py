"""Warnings that keep a ranking from being read as more than it shows."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from learners.declaration import built_in
from learners.registry import LEARNERS
from orchestrator.evaluation.scoring import metric_named
from orchestrator.evaluation.scoring.drift import WINDOW_ROWS
from orchestrator.evaluation.scoring.probabilities import ProbabilityScorer
from orchestrator.ranking.selection import Row, Selection
from orchestrator.ranking.settings import is_number
from orchestrator.ranking.statistics import streams_needed
from orchestrator.ranking.study import StreamScores, Study
from orchestrator.results.conditions import shown
from orchestrator.streams.inspection import GIVES, IS_REGRESSION, IS_WILD, is_imbalanced

_MOST_NAMES = 8
_MOST_NOTICES = 10  # from reading, beside those of columns that give the target away
WHOLE_STREAM_ERRORS = ("rmse", "mae", "r2", "mase")


def listed(names: Iterable[str]) -> str:
    names = list(dict.fromkeys(names))
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more


def _reading_notices(selections: list[Selection]) -> dict[str, list[str]]:
    """The streams that have each notice."""
    streams: dict[str, list[str]] = defaultdict(list)
    for stream in (selection.stream for selection in selections):
        for notice in stream.notices:
            if IS_REGRESSION not in notice and not notice.startswith("Credit: "):  # the metrics show the first
                streams[notice].append(stream.name)
    return streams


def _by_streams(study: Study, notices: list[tuple[str, list[str]]]) -> Iterator[str]:
    """Join the notices that the same streams have."""
    together: dict[str, list[str]] = defaultdict(list)
    for notice, streams in notices:
        together[listed(study.named(streams))].append(notice)
    yield from (f"Reading {names}: {' '.join(texts)}" for names, texts in together.items())


def _is_suspicion(notice: str) -> bool:
    return GIVES in notice or IS_WILD in notice


def suspicions(selections: list[Selection]) -> Iterator[str]:
    """Warn of columns that the reader suspected of giving the target away, and of wild targets."""
    notices = [entry for entry in _reading_notices(selections).items() if _is_suspicion(entry[0])]
    yield from _by_streams(selections[0].stream.study, notices)


def reading(selections: list[Selection]) -> Iterator[str]:
    """Warn of what the reader guessed or left out."""
    notices = [entry for entry in _reading_notices(selections).items() if not _is_suspicion(entry[0])]
    yield from _by_streams(selections[0].stream.study, notices[:_MOST_NOTICES])
    more = len(notices[_MOST_NOTICES:])
    if more:
        yield f"The results' reading_notices and the report's table of streams have {more:,} more of these."


def failures(selections: list[Selection]) -> Iterator[str]:
    failed: dict[str, list[str]] = defaultdict(list)
    for stream in (selection.stream for selection in selections):
        for learner, configs in stream.study.learners.items():
            has_failed = stream.status[configs] == "failed"
            errors = stream.array("error", "config", "seed")[configs][has_failed]
            if len(errors):
                failed[f"{learner} failed ({errors[0].rstrip('.')})"].append(stream.name)
    if failed:
        named = selections[0].stream.study.named
        first = list(failed.items())[:_MOST_NAMES]
        yield " ".join(f"On {listed(named(streams))}, {failure}." for failure, streams in first)


def chosen_by_cost(study: Study) -> Iterator[str]:
    """Warn where each learner stands for its cheapest setting, and not for the one that a table of scores shows."""
    if metric_named(study.metric).scales and any(len(configs) > 1 for configs in study.learners.values()):
        yield (
            f"{study.metric} chose these settings, so they are the cheapest, and not those that score best. For "
            f'those, rank by a score with --report {study.metric}, or report=["{study.metric}"].'
        )


def unused_costs(study: Study) -> Iterator[str]:
    """Warn where accuracy ranks because only some streams have costs."""
    costly = [stream.name for stream in study.streams if stream.options.get("costs")]
    if study.metric == "accuracy" and 0 < len(costly) < len(study.streams):
        yield (
            f"Only some streams have costs, so accuracy ranks them all. To choose by cost on "
            f"{listed(study.named(costly))}, use --metric cost."
        )


def former_recovery(study: Study) -> Iterator[str]:
    """Warn of a drift_recovery that an earlier release stored."""
    if WINDOW_ROWS not in study.results and "drift_recovery" in (study.metric, *study.reported_metrics):
        yield (
            "These results measure drift_recovery against each setting's own earlier score, so one that was never "
            "good can win. Give their run folder instead, from which it is measured against the best setting."
        )


def gaps(selections: list[Selection]) -> Iterator[str]:
    cells = sum((selection.stream.cells for selection in selections), Counter())
    lacking = [f"{n:,} {status}" for status, n in cells.items() if status not in ("ok", "diverged", "pruned")]
    if lacking:
        yield (
            f"Of {cells.total():,} cells, some have no score: {', '.join(lacking)}. A setting that lacks some seeds is "
            "listed after the others, and one that lacks all is left out."
        )
    if cells["diverged"]:
        yield f"{cells['diverged']:,} of {cells.total():,} cells diverged. They are scored by what they predicted."
    undefined = [s.stream.name for s in selections if len(s.order) and np.isnan(s.reported).all()]
    if undefined:
        yield f"No setting has a {selections[0].metric} on {listed(undefined)}, so their order there means nothing."
    yield from _probability_gaps(selections)
    for obstacle in dict.fromkeys(selection.obstacle for selection in selections if selection.obstacle):
        names = listed(selection.stream.name for selection in selections if selection.obstacle == obstacle)
        yield f"Settings were chosen in hindsight on {names}: {obstacle}."


def _probability_gaps(selections: list[Selection]) -> Iterator[str]:
    metric = selections[0].metric
    if metric not in ProbabilityScorer.metrics:
        return
    lacking = []
    common = []
    for selection in selections:
        stream = selection.stream
        absent = np.isnan(stream.array("brier", "config", "seed")) & stream.scored & bool(stream.rows())
        lacking += [learner for learner, configs in stream.study.learners.items() if absent[configs].any()]
        support = stream.array("period_support", "seed", "period", "label").sum((0, 1))
        binary = stream.array("classes").item() == 2 <= len(support)
        if metric == "average_precision" and binary and stream.positive == 1 and support[1] > 2 * support[0]:
            common.append(stream.name)
    if lacking:
        yield f"There is no {metric} for {listed(lacking)}, which gave no probabilities, or ran without them."
    if common:
        yield (
            f"On {listed(common)}, average_precision is that of the second class, which is the common one. "
            "The results' class_average_precision has the other's, and the stream option positive chooses."
        )


def why_no_score(stream: StreamScores, configs: np.ndarray) -> str:
    """Say why these settings have no score: a status such as "failed", or "undefined" if they ran."""
    statuses = dict.fromkeys(stream.status[configs][~stream.scored[configs]].tolist())
    return " or ".join(statuses) or "undefined"


def absent_learners(stream: StreamScores) -> list[str]:
    """A sentence that names the learners of which no setting has a score on a stream, if there are any."""
    learners = stream.study.learners.items()
    absent = [
        f"{name} ({why_no_score(stream, configs)})" for name, configs in learners if not stream.scored[configs].any()
    ]
    return [f"No score here, and so not shown: {listed(absent)}."] if absent else []


def left_out(study: Study, across: pd.DataFrame, entrants: dict[str, dict[str, Row]]) -> Iterator[str]:
    """Name what the ranks across streams leave out. `across` is the scores by streams, and `entrants` the rows."""
    compared = across.dropna(axis=1, how="all")
    unscored = across.columns.difference(compared.columns)
    if len(unscored):
        yield f"Nothing has a score on {listed(study.named(unscored))}, which the average ranks and tests leave out."
    gaps = {}
    for name, scores in compared[compared.isna().any(axis=1)].iterrows():
        positions = np.array([row["position"] for row in entrants[str(name)].values()])
        configs = study.settings.of.get(str(name), positions)
        gaps[str(name)] = {
            stream: why_no_score(study.stream(stream), configs) for stream in scores.index[scores.isna()]
        }
    unlisted = study.learners if across.index.name == "setting" else {}  # not even among the first settings
    for learner, configs in unlisted.items():
        lacking = [stream for stream in map(study.stream, compared.columns) if not stream.scored[configs].any()]
        if lacking and not any(row["learner"] == learner for rows in entrants.values() for row in rows.values()):
            gaps[learner] = {stream.name: why_no_score(stream, configs) for stream in lacking}
    if gaps:
        names = (f"{name} ({' or '.join(dict.fromkeys(why.values()))} on {listed(why)})" for name, why in gaps.items())
        yield (
            f"Left out of the average ranks and tests, for lack of a score: {listed(names)}. "
            "The others are ranked among themselves on every stream."
        )


def ignored_classes(study: Study) -> Iterator[str]:
    """Warn of users' learners that predict only the first two classes, though the others make a tenth of the rows."""
    for learner, configs in study.learners.items():
        built_in_only = study.settings.learners_of(learner) <= LEARNERS.keys()
        if built_in_only or not {"predicted", "support"} <= study.results.variables.keys():
            continue
        names = []
        for stream in study.streams:
            predicted = stream.array("predicted", "config", "seed", "label")[configs].sum((0, 1))
            support = stream.array("support", "seed", "label").sum(0)
            if predicted.any() and not predicted[2:].any() and support[2:].sum() > 0.1 * support.sum():
                names.append(stream.name)
        if names:
            yield f"{learner} predicted at most two classes on {listed(names)}. Check that it can learn more than two."


def imbalance(selections: list[Selection]) -> Iterator[str]:
    skewed = {}
    for selection in selections:
        if selection.metric != "accuracy":
            continue
        stream = selection.stream
        support = stream.array("period_support", "seed", "period", "label").sum((0, 1))
        present = support[support > 0]
        if is_imbalanced(present):
            skewed[stream.name] = present / present.sum()
    if skewed:
        figures = ""
        if len(skewed) == 1:
            (shares,) = skewed.values()
            figures = f" (the largest has {shares.max():.1%} of the rows, the smallest {100 * shares.min():.2g}%)"
        yield (
            f"The classes of {listed(selections[0].stream.study.named(skewed))} are imbalanced"
            f"{figures}, so accuracy misleads: it hardly counts the rare ones. "
            "Use --metric balanced_accuracy, g_mean or average_precision."
        )


def misleading_errors(selections: list[Selection]) -> Iterator[str]:
    """Warn where a ranking of regressors says less than it seems to."""
    metric = selections[0].metric
    if metric == "coverage":
        yield "Intervals should cover their level, and more is no better. To compare them, use --metric interval_width."
    swamped = [s.stream.name for s in selections if s.boundaries.swamped > s.start and metric in WHOLE_STREAM_ERRORS]
    if swamped:
        yield (
            f"On {listed(selections[0].stream.study.named(swamped))}, the errors are swamped by the first rows, which "
            "are predicted as 0 before any label has come. Selection by prefix leaves those out."
        )


def judged_by(selection: Selection) -> str:
    """The metric in which learners are held against the baselines: the ranking's own, if those have it."""
    unknown = np.isnan([row[selection.metric] for row in selection.baselines()]).all()
    return selection.task.metric if unknown else selection.metric


def baselines_unbeaten(selections: list[Selection], chosen: list[list[Row]]) -> Iterator[str]:
    baselines = selections[0].task.baselines
    for i, name in enumerate(baselines):
        streams: dict[str, list[str]] = defaultdict(list)  # by who lost there
        learners: dict[str, list[str]] = defaultdict(list)
        for selection, rows in zip(selections, chosen, strict=True):
            metric = judged_by(selection)
            baseline = selection.baselines()[i]
            rivals = [row for row in rows if row["learner"] not in baselines]
            about = metric_named(metric)
            losers = [row["learner"] for row in rivals if about.sign * (row[metric] - baseline[metric]) <= 0]
            if losers:
                if len(losers) == len(rivals) > 1:
                    who = "every learner is"
                elif len(rows) == 1:
                    who = "the chosen setting is"
                else:
                    verb = "are" if len(losers) > 1 else "is"
                    who = f"{listed(losers)} {verb}"
                streams[who].append(selection.stream.name)
                for loser in losers:
                    learners[loser].append(selection.stream.name)
                figure = about.text(baseline[metric]) + ("%" if about.fraction else "")
                judged = metric
        named = selections[0].stream.study.named
        if len(streams) > 1:
            most_beaten = sorted(learners, key=lambda learner: -len(learners[learner]))
            counts = (f"{learner} on {len(learners[learner])}" for learner in most_beaten)
            where = listed(named(stream for lost_on in streams.values() for stream in lost_on))
            yield f"Some learners are no better than {name} in {judged} on {where}: {listed(counts)} of these streams."
        elif streams:
            who, lost_on = streams.popitem()
            how = f"in {judged}" if len(lost_on) > 1 else f"({figure} {judged} on the same rows)"
            yield f"On {listed(named(lost_on))}, {who} no better than {name} {how}."


def edges(selections: list[Selection], chosen: list[list[Row]]) -> Iterator[str]:
    """Warnings for best values that end an axis of three or more, beat their neighbour, and could go further."""
    found: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for selection, rows in zip(selections, chosen, strict=True):
        settings = selection.settings
        for row in rows:
            config = row["position"]
            learner = row["learner"]
            for name in settings.varied[learner]:
                value = settings.flat[config].get(name)
                line = settings.line(config, name) if is_number(value) else np.array([])
                if len(line) >= 3 and config in line[[0, -1]] and not _at_limit(settings.dicts[config], name):
                    neighbour = line[1] if config == line[0] else line[-2]
                    if selection.merit[config] > selection.merit[neighbour]:
                        found[learner][f"{name}={shown(value)}"].append(selection.stream.name)
    if found:
        named = selections[0].stream.study.named
        learners_at: dict[str, list[str]] = defaultdict(list)  # variants of a method often share an edge
        for learner, values in found.items():
            for value, names in values.items():
                learners_at[f"{value} on {listed(named(names))}"].append(learner)
        ends = [
            end if len(learners) == len(found) else f"{listed(learners)} {end}" for end, learners in learners_at.items()
        ]
        where = "; ".join(ends)
        yield f"{listed(found)}: the best value lies on the edge of its axis, so a better one may lie beyond: {where}."


def _at_limit(setting: dict, name: str) -> bool:
    *path, last = name.split("__")
    for step in path:
        if setting["learner"] in LEARNERS:  # in a user's learner the rest is one name
            setting = setting[step]
    learner = built_in(setting)
    params = learner.params if learner else ()  # a user's has no limits
    return any(param.name == last and setting[last] in (param.low, param.high) for param in params)


def idle_parameters(study: Study) -> Iterator[str]:
    """Warnings for parameters whose values all give equal scores in every period and seed."""
    settings = study.settings
    fingerprints_by_stream = []
    sentences = []
    for stream in study.streams:
        curves = np.nan_to_num(stream.by_period(study.task.metric, None), posinf=-1).reshape(len(settings), -1)
        weights = np.random.default_rng(0).random(curves.shape[1])
        fingerprints_by_stream.append((curves * weights).sum(1))
    for learner, configs in study.learners.items():
        for name in settings.varied[learner]:
            lines = settings.lines(learner, name)
            idle = []
            for stream, fingerprints in zip(study.streams, fingerprints_by_stream, strict=True):
                usable = stream.scored[configs].all(1) & (settings.axes[name].codes[configs] >= 0)
                along = pd.Series(fingerprints[configs][usable]).groupby(lines[usable])
                if along.ngroups < usable.sum() and (along.min() == along.max()).all():
                    idle.append(stream.name)
            if idle:
                sentences.append(f"{learner}: {name} changed nothing on {listed(study.named(idle))}.")
    if sentences:
        yield " ".join(sentences)


def weak_tests(selections: list[Selection], across: pd.DataFrame, reference: str | None = None) -> Iterator[str]:
    """Warnings that the data sets are too few, or not independent. `across` is entrants by data sets."""
    if len(across) < 2:
        return
    count = across.shape[1]
    needed = streams_needed(len(across), reference is not None)
    if count < needed:
        origin = "" if reference is None else f"from {reference} "
        yield (
            f"Too few streams for a test: Wilcoxon-Holm needs at least {needed} separate data sets to find any "
            f"difference {origin}among {len(across)} {across.index.name}s, and has {count}."
        )
    streams = [selection.stream for selection in selections if selection.stream.data_set in across]
    related = [a.data_set for a in streams if any(a.data_set != b.data_set and a.shares_data(b) for b in streams)]
    if related:
        yield f"The tests take the data sets as independent, but these share data: {listed(related)}."

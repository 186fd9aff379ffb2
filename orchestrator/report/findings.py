"""The sentences that open the report, and the tables that only it has."""

import json
import math
from collections import Counter
from collections.abc import Iterator

import pandas as pd

from orchestrator.evaluation.scoring import metric_named
from orchestrator.ranking import layout
from orchestrator.ranking.cautions import judged_by, listed
from orchestrator.ranking.selection import Row, Selection
from orchestrator.ranking.standings import Standings
from orchestrator.ranking.statistics import ALPHA
from orchestrator.ranking.study import Study
from orchestrator.ranking.tables import PrintedTable
from orchestrator.results.cells import CELL

MOST_FINDINGS = 5


def findings(standings: Standings, chosen: Standings | None = None) -> list[str]:
    """List the findings. `standings` compares across streams, and `chosen`, if given, has each stream's winner."""
    found = list(_overall(standings))
    chosen = chosen or standings
    if len(found) + len(chosen.selections) <= MOST_FINDINGS:
        return found + [_on_stream(chosen, *pair) for pair in zip(chosen.selections, chosen.rows, strict=True)]
    found += _winners(standings) if standings.averages else _chosen(chosen)
    found += _baselines(chosen)
    found += [sentence for name in standings.study.varied for sentence in _effect(standings, name)]
    return found[:MOST_FINDINGS] or ["No setting has a score on every stream."]


def _leaders(ranks: pd.Series) -> list[str]:
    return list(ranks.index[ranks == ranks.min()])


def _overall(standings: Standings) -> Iterator[str]:
    tests = standings.tests
    if not tests:
        return
    ranks = tests.average_ranks
    name = standings.study.look.name
    leaders = list(map(name, _leaders(ranks)))
    beaten = map(name, ranks.index[tests.wilcoxon[standings.leader] <= ALPHA])
    if tests.p > ALPHA:
        verdict = f"Friedman's test finds no difference among the {len(ranks)} ({tests.friedman_p})."
    else:
        verdict = f"Friedman's test finds a difference among the {len(ranks)} ({tests.friedman_p}), "
        verdict += f"and Wilcoxon-Holm separates {leaders[0]} from {listed(beaten) or 'none of the others'}."
    over = f"{tests.streams} data sets"
    if standings.averages:
        over += ", each averaged over its conditions"
    yield f"Best average rank by {standings.metric} over {over}: {listed(leaders)}, with {ranks.min():.2f}. {verdict}"


def _on_stream(standings: Standings, selection: Selection, rows: list[Row]) -> str:
    name = selection.stream.title
    metric = standings.metric
    judged = judged_by(selection)
    if not rows:
        return f"On {name}, no setting has a score."
    best = rows[0]
    is_percentage = metric_named(metric).fraction and not math.isnan(best[metric])
    unit = "%" if is_percentage else ""
    also_judged = "" if judged == metric else f" and {judged} {layout.with_sign(best[judged], judged)}"
    role = f"the best of {len(rows)} learners" if standings.by == "learner" else "the chosen setting"
    others = " and ".join(
        f"{row['learner']} has {layout.with_sign(row[judged], judged)}" for row in selection.baselines()
    )
    figures = f"with {metric} {layout.score(best, metric)}{unit}{also_judged}; {others}"
    setting = standings.study.look.name(best["setting"])
    return " ".join([f"On {name}, {role} is {setting}, {figures}.", *standings.passed_over(selection)])


def _chosen(standings: Standings) -> Iterator[str]:
    """A sentence that names the first of each stream's table."""
    name = standings.study.look.name
    won: dict[str, list[str]] = {}
    for first in (rows[0] for rows in standings.rows if rows):
        figure = layout.with_sign(first[standings.metric], standings.metric)
        won.setdefault(name(first["setting"]), []).append(f"{name(first['stream'])} ({figure})")
    if won:
        role = "The best learners" if standings.by == "learner" else "The chosen settings"
        yield f"{role}, with their {standings.metric}: {_most_won(won)}."


def _most_won(won: dict[str, list[str]]) -> str:
    most = sorted(won, key=lambda name: -len(won[name]))[:MOST_FINDINGS]
    parts = [f"{name} on {listed(won[name])}" for name in most]
    if len(won) > len(most):
        parts.append(f"and {len(won) - len(most)} more")
    return "; ".join(parts)


def _winners(standings: Standings) -> Iterator[str]:
    look = standings.study.look
    won: dict[str, list[str]] = {}
    for data_set, ranks in standings.ranks.items():
        for name in _leaders(ranks):
            row = standings.row(name, standings.data_sets[str(data_set)])
            score = row[standings.metric] if row else math.nan
            where = f"{look.name(str(data_set))} ({layout.with_sign(score, standings.metric)})"
            won.setdefault(look.name(name), []).append(where)
    if won:
        yield f"Best {standings.metric}, averaged over conditions: {_most_won(won)}."


def _baselines(standings: Standings) -> Iterator[str]:
    beaten = 0
    unbeaten = []
    metric = standings.metric
    for selection, rows in zip(standings.selections, standings.rows, strict=True):
        metric = judged_by(selection)
        sign = metric_named(metric).sign
        if rows and any(sign * (rows[0][metric] - baseline[metric]) <= 0 for baseline in selection.baselines()):
            unbeaten.append(selection.stream.name)
        elif rows and not math.isnan(rows[0][metric]):
            beaten += 1
    total = beaten + len(unbeaten)
    if total:
        rest = f", but not on {listed(standings.study.named(unbeaten))}" if unbeaten else ""
        role = "best learner" if standings.by == "learner" else "chosen setting"
        yield f"The {role} beats both baselines in {metric} on {beaten} of {total} streams{rest}."


def _effect(standings: Standings, condition: str) -> Iterator[str]:
    parts = []
    for name, part in standings.within([condition]).items():
        if not part.ranks.empty:
            leader = _leaders(part.ranks.mean(axis=1))[0]
            mean = layout.with_sign(part.mean_over_data_sets(leader), standings.metric)
            parts.append(f"with {name} it is {leader} ({layout.mean_of(standings, standings.metric)} {mean})")
    if parts:
        yield f"The best average rank by {condition}: {listed(parts)}."


def pairs_table(standings: Standings) -> PrintedTable | None:
    if standings.tests is None:
        return None
    p = standings.tests.wilcoxon
    numbers = [str(i + 1) for i in range(len(p))]
    rows = [
        [
            numbers[i],
            standings.study.look.name(name),
            *("" if i == j else f"{value:.2g}" for j, value in enumerate(p.iloc[i])),
        ]
        for i, name in enumerate(p.index)
    ]
    title = "Wilcoxon's signed-rank test of each pair: p with Holm's correction over all pairs"
    return PrintedTable(title, ["", standings.entrant, *numbers], rows, "rl" + "r" * len(p))


def failures_table(study: Study) -> PrintedTable | None:
    causes = Counter(study.array("error", *CELL)[study.array("status", *CELL) == "failed"])
    rows = [[f"{count:,}", cause] for cause, count in causes.most_common()]
    return PrintedTable("Failed cells", ["cells", "cause"], rows, "rl") if rows else None


def data_table(study: Study) -> PrintedTable:
    rows = []
    for stream in study.streams:
        shape = [f"{stream.array(name).item():,.0f}" for name in ("stream_rows", "features")]
        classes = ", ".join(filter(None, stream.array("class_names", "label"))) or "a number"
        hashes = list(dict.fromkeys(stream.hashes))
        if len(hashes) > 1:
            hashes = [f"seed {seed}: {digest}" for seed, digest in zip(study.seeds, stream.hashes, strict=True)]
        rows.append([stream.title, *shape, classes, json.dumps(stream.options, ensure_ascii=False), "\n".join(hashes)])
    header = ["stream", "rows", "features", "target" if study.task.numeric else "classes", "options", "content hash"]
    if any(stream.notices for stream in study.streams):
        header.append("notices from reading")
        rows = [[*row, "\n".join(stream.notices)] for row, stream in zip(rows, study.streams, strict=True)]
    return PrintedTable("Streams", header, rows, "lrr".ljust(len(header), "l"))

"""The sentences that open the report, and the tables that only it has."""

import json
import math
from collections import Counter
from collections.abc import Iterator

from orchestrator.evaluation.metrics import metric_named
from orchestrator.ranking import layout
from orchestrator.ranking.cautions import listed
from orchestrator.ranking.standings import Standings
from orchestrator.ranking.statistics import ALPHA
from orchestrator.ranking.study import Study
from orchestrator.ranking.tables import PrintedTable
from orchestrator.results.cells import CELL


def findings(standings: Standings) -> Iterator[str]:
    metric, tests = standings.metric, standings.tests
    if tests:
        ranks = tests.average_ranks
        leaders = list(ranks.index[ranks == ranks.min()])
        beaten = ranks.index[tests.wilcoxon[leaders[0]] <= ALPHA]
        if tests.p > ALPHA:
            verdict = f"Friedman's test finds no difference among the {len(ranks)} (p = {tests.p:.2g})."
        else:
            verdict = f"Friedman's test finds a difference among the {len(ranks)} (p = {tests.p:.2g}), "
            verdict += f"and Wilcoxon-Holm separates {leaders[0]} from {listed(beaten) or 'none of the others'}."
        yield f"Best average rank over {tests.streams} streams: {listed(leaders)}, with {ranks.min():.2f}. {verdict}"
    for selection, rows in zip(standings.selections, standings.rows, strict=True):
        name = selection.stream.name
        if not rows:
            yield f"On {name}, no setting has a score."
            continue
        best, repeat = rows[0], selection.baselines()[0]
        unit = "%" if metric_named(metric).fraction and not math.isnan(best[metric]) else ""
        own = "" if metric == "accuracy" else f" and accuracy {layout.number(best['accuracy'], 'accuracy')}%"
        role = f"the highest of {len(rows)} learners" if standings.by == "learner" else "the chosen setting"
        yield (
            f"On {name}, {role} is {best['setting']}, with {metric} {layout.score(best, metric)}{unit}{own}; "
            f"no-change has {layout.number(repeat['accuracy'], 'accuracy')}%."
        )


def pairs_table(standings: Standings) -> PrintedTable | None:
    if standings.tests is None:
        return None
    p = standings.tests.wilcoxon
    numbers = [str(i + 1) for i in range(len(p))]
    rows = [
        [numbers[i], name, *("" if i == j else f"{value:.2g}" for j, value in enumerate(p.iloc[i]))]
        for i, name in enumerate(p.index)
    ]
    title = "Wilcoxon's signed-rank test of each pair: p with Holm's correction"
    return PrintedTable(title, ["", standings.entrant, *numbers], rows, "rl" + "r" * len(p))


def failures_table(study: Study) -> PrintedTable | None:
    causes = Counter(study.array("error", *CELL)[study.array("status", *CELL) == "failed"])
    rows = [[f"{count:,}", cause] for cause, count in causes.most_common()]
    return PrintedTable("Failed cells", ["cells", "cause"], rows, "rl") if rows else None


def data_table(study: Study) -> PrintedTable:
    rows = []
    for stream in study.streams:
        shape = [f"{stream.array(name).item():,.0f}" for name in ("stream_rows", "features")]
        classes = ", ".join(filter(None, stream.array("class_names", "label")))
        hashes = list(dict.fromkeys(stream.hashes))
        if len(hashes) > 1:
            hashes = [f"seed {seed}: {digest}" for seed, digest in zip(study.seeds, stream.hashes, strict=True)]
        rows.append([stream.name, *shape, classes, json.dumps(stream.options, ensure_ascii=False), "\n".join(hashes)])
    return PrintedTable("Streams", ["stream", "rows", "features", "classes", "options", "content hash"], rows, "lrrlll")

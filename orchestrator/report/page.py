"""The report: one HTML file that needs no network."""

import base64
import hashlib
import json
import os
import re
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure
from rich.console import Console
from rich.progress import track

from grids.identity import without_task
from learners.errors import InputError
from learners.params import Param
from orchestrator.files import check_destination, save
from orchestrator.ranking import across, layout, maths
from orchestrator.ranking.default_metric import AS_RUN
from orchestrator.ranking.selection import PREFIX, Row, Selection, select_all
from orchestrator.ranking.standings import BY, Standings
from orchestrator.ranking.study import Study, Where
from orchestrator.ranking.tables import PrintedTable
from orchestrator.report import (
    comparisons,
    conditions,
    curves,
    findings,
    forecasts,
    parameters,
    protocol,
    saving,
    voters,
)
from orchestrator.report.critical_difference import critical_difference
from orchestrator.results.dataset import evaluation_of
from orchestrator.results.netcdf import Results
from orchestrator.results.sources import sources_of
from orchestrator.store.folder import RunFolder

PLOTS = Param("plots", str, None, "The format of the plot files.", choices=saving.FORMATS)
LISTED_SETTINGS = 3000  # over all streams, so that the page stays small and sorts at once
_HERE = Path(__file__).parent


def report(
    results: Results,
    out: str | os.PathLike[str] | None = None,
    *,
    metric: str = AS_RUN,
    select: str | None = None,
    prefix: float = PREFIX.default,
    plots: str | None = None,
    where: Where = None,
    progress: bool = True,
    by: str = BY.default,
    report: str | Sequence[str] = (),
    learners: Sequence[str] | None = None,
) -> Path:
    """Write the findings, tables, plots and provenance of a run as one HTML file, and return its path.

    Args:
        results: As for `rank`, and so are `metric`, `select`, `prefix`, `where`, `by`, `report` and `learners`.
        out: The file. By default it is report.html in the run folder, or for a Dataset in the working folder.
        plots: "pdf", "svg" or "png", to also save each plot in plots/ beside the report.
        progress: Show how far it has come, on standard error.

    >>> report("runs/first").name
    'report.html'
    """
    plots = None if plots is None else PLOTS.check(plots, "report")
    study = Study(results, metric, detail=True, where=where, report=report, learners=learners)
    style = layout.Style(study.look)
    selections = select_all(study, select, prefix)
    path = destination(results, out)
    if path.exists():
        check_destination(path, sources_of(results, study.results))
    chosen = Standings(selections, by)
    by_learner = chosen if by == "learner" else Standings(selections, "learner", as_chosen=True)
    standings = by_learner if len(study.learners) > 1 or by == "learner" else chosen

    def draw(name: str, plot: Callable[[], Figure]) -> Iterator[dict[str, str]]:
        try:
            figure = plot()
        except InputError:  # these results hold nothing for this plot
            return
        if plots:
            save(path.parent / "plots" / f"{name}.{plots}", saving.encoded(figure, plots))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text, with its own fonts
            engine = figure.get_layout_engine()
            if engine:  # here, which spares savefig a second drawing
                engine.execute(figure)
                figure.set_layout_engine(None)
            image = base64.b64encode(saving.encoded(figure, "svg")).decode()
        yield {"title": figure.get_suptitle().replace(r"\$", "$"), "svg": image}

    streams = []
    easiest = [max(group, key=_ease).stream for group in standings.data_sets.values()]
    steps = list(zip(chosen.selections, by_learner.rows, _stems(study), strict=True))
    for selection, leaders, stem in _with_progress(steps) if progress else steps:
        fixed = selection
        if selection.method == "online":
            fixed = Selection(selection.stream, study.metric, "prefix", prefix).shown()
        listed = selection.top(max(20, LISTED_SETTINGS // len(selections)))
        drawn = list(_plots(fixed.by_learner))
        if not plots and selection.stream not in easiest:
            drawn = drawn[:1]
        learners_table = None
        if standings is by_learner:
            learners_table = _titled(
                selection.by_learner, leaders, "Each learner's chosen setting", by_learner.by_score
            )
        streams.append(
            {
                "name": selection.stream.title,
                "learners": learners_table,
                "settings": _titled(selection, listed, "Settings, in the order that chose them"),
                "unlisted": 0 if selection.method == "online" else len(selection.order) - len(listed),
                "plots": [image for name, plot in drawn for image in draw(f"{stem}-{name}", plot)],
            }
        )
    diagrams = list(draw("critical-difference", partial(critical_difference, standings)))
    for condition in study.varied:
        diagrams += draw(f"by-{condition}", partial(conditions.by_condition, by_learner, condition))
    metrics = study.metric, *study.reported_metrics
    script = (_HERE / "report.js").read_text("utf-8")
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, finalize=_shown
    )
    page = environment.from_string((_HERE / "report.html").read_text("utf-8")).render(
        findings=findings.findings(standings, chosen),
        warnings=standings.warnings,
        key=f"{layout.how_chosen(standings)} {layout.key(standings)}",
        across=[across.across_table(standings.reporting(name), style) for name in metrics if standings.compares],
        pairs=findings.pairs_table(standings),
        within=across.conditions_table(standings, style),
        diagram=diagrams,
        streams=streams,
        failures=findings.failures_table(study),
        data=findings.data_table(study),
        sweep=_sweep_lines(json.loads(study.results.attrs.get("sweep", "{}"))),
        versions=json.loads(study.results.attrs.get("versions", "{}")),
        numeric=study.task.numeric,
        departures=list(protocol.departures(study)),
        warm_up=any(stream.options.get("warm_up") for stream in study.streams),
        costs=any(stream.options.get("costs") for stream in study.streams),
        level=evaluation_of(study.results).get("intervals"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    save(path, page.encode(errors="replace"))
    return path


def _shown(value: Any) -> Any:
    """Text with its formulas in plain characters. Markup is left alone."""
    return maths.as_text(value) if type(value) is str else value


def _with_progress(steps: list[Any]) -> Iterator[Any]:
    """Yield the steps, showing a bar on a terminal, and elsewhere a line every few seconds."""
    console = Console(stderr=True)
    printed = time.monotonic()
    shown = console.is_terminal or console.is_jupyter
    for i, step in enumerate(track(steps, "Drawing", console=console, transient=True) if shown else steps, 1):
        if not shown and time.monotonic() - printed > 2:
            printed = time.monotonic()
            console.print(f"Drawing stream {i:,} of {len(steps):,}.")
        yield step


def _ease(selection: Selection) -> tuple[float, float]:
    """Order conditions by ease. Unless plots are saved, only a data set's easiest gets more than its first plot."""
    return selection.stream.options.get("labelled", 1), -selection.stream.options.get("delay", 0)


def _titled(selection: Selection, rows: list[Row], title: str, by_score: bool = False) -> PrintedTable:
    table = layout.stream_table(selection, rows, layout.Style(selection.stream.study.look), by_score)
    return replace(table, title=f"{title}. {table.title}")


def _plots(selection: Selection) -> Iterator[tuple[str, Callable[[], Figure]]]:
    yield "over-time", partial(comparisons.over_time, selection)
    yield "predictions", partial(forecasts.against_truth, selection)
    yield "committee", partial(voters.committee, selection)
    yield "roc", partial(curves.roc, selection)
    yield "precision-recall", partial(curves.precision_recall, selection)
    yield "calibration", partial(curves.calibration, selection)
    for width in ("neurons", "ratio"):
        yield f"by-{width}", partial(parameters.by_neurons, selection, x=width)
    yield "importance", partial(parameters.importance, selection)
    yield "heat-map", partial(parameters.heat_map, selection)
    for name, cost in ("pareto", "seconds"), ("pareto-size", "model_bytes"):
        if len(selection.order) > 1 and selection.metric != cost:
            yield name, partial(comparisons.pareto, selection, cost)


def _stems(study: Study) -> list[str]:
    """The streams' names as parts of file names, distinct even where case is ignored."""
    stems = [re.sub(r"[^\w]+", "-", stream.name).strip("-")[:60] for stream in study.streams]
    folded = [stem.casefold() for stem in stems]
    distinct = []
    for number, stem in enumerate(stems, 1):
        if stem and folded.count(stem.casefold()) == 1:
            distinct.append(stem)
        else:
            distinct.append(f"{stem or 'stream'}.{number}")
    return distinct


def _sweep_lines(sweep: dict[str, Any]) -> list[str]:
    entries = [(key, value) for key, value in sweep.items() if key not in ("streams", "grid")]
    entries += [("grid", without_task(table)) for table in sweep.get("grid", [])]
    return [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in entries]


def destination(results: Results, out: str | os.PathLike[str] | None) -> Path:
    if out is None:
        home = RunFolder(results).path if isinstance(results, str | os.PathLike) else Path()
        return (home if home.is_dir() else home.parent) / "report.html"
    path = Path(out).expanduser()
    if not path.is_dir() and path.suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"The report cannot be written to {path}. Give a folder that exists, or a name ending in .html."
        )
    return path / "report.html" if path.is_dir() else path

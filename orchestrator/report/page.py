"""The report: one HTML file that needs no network."""

import base64
import hashlib
import io
import json
import os
import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from learners.errors import InputError
from learners.params import Param
from orchestrator.files import save
from orchestrator.ranking import layout
from orchestrator.ranking.selection import PREFIX, Row, Selection, select_all
from orchestrator.ranking.standings import Standings
from orchestrator.ranking.study import Results, Study
from orchestrator.ranking.tables import PrintedTable
from orchestrator.report import comparisons, curves, findings, parameters, voters
from orchestrator.store.folder import RunFolder

PLOTS = Param("plots", str, None, "The format of the plot files.", choices=("pdf", "png"))
LISTED_SETTINGS = 3000  # over all streams, so that the page stays small and sorts at once
_HERE = Path(__file__).parent


def report(
    results: Results,
    out: str | os.PathLike[str] | None = None,
    *,
    metric: str = "accuracy",
    select: str | None = None,
    prefix: float = PREFIX.default,
    plots: str | None = None,
) -> Path:
    """Write the findings, tables, plots and provenance of a run as one HTML file, and return its path.

    Args:
        results: As for `rank`, and so are `metric`, `select` and `prefix`.
        out: The file. By default it is report.html in the run folder, or for a Dataset in the working folder.
        plots: "pdf" or "png", to also save each plot in plots/ beside the report.

    >>> report("runs/first").name
    'report.html'
    """
    plots = None if plots is None else PLOTS.check(plots, "report")
    study = Study(results, metric, detail=True)
    selections = select_all(study, metric, select, prefix)
    path = destination(results, out)
    by_learner = Standings(selections, "learner")
    standings = by_learner if len(study.settings.of) > 1 else Standings(selections, "setting")

    def draw(name: str, plot: Callable[[], Figure]) -> Iterator[dict[str, str]]:
        try:
            figure = plot()
        except InputError:  # these results hold nothing for this plot
            return
        if plots:
            save(path.parent / "plots" / f"{name}.{plots}", _encoded(figure, plots))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text, with its own fonts
            image = base64.b64encode(_encoded(figure, "svg")).decode()
        yield {"title": figure.get_suptitle().replace(r"\$", "$"), "svg": image}

    streams = []
    for selection, learners, stem in zip(selections, by_learner.rows, _stems(study), strict=True):
        fixed = Selection(selection.stream, metric, "prefix", prefix) if selection.method == "online" else selection
        listed = selection.top(max(20, LISTED_SETTINGS // len(selections)))
        streams.append(
            {
                "name": selection.stream.name,
                "learners": _titled(selection, learners, "Each learner's chosen setting")
                if standings is by_learner
                else None,
                "settings": _titled(selection, listed, "Settings, in the order that chose them"),
                "unlisted": 0 if selection.method == "online" else len(selection.order) - len(listed),
                "plots": [image for name, plot in _plots(fixed) for image in draw(f"{stem}-{name}", plot)],
            }
        )
    script = (_HERE / "report.js").read_text("utf-8")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    page = environment.from_string((_HERE / "report.html").read_text("utf-8")).render(
        findings=list(findings.findings(standings)),
        warnings=standings.warnings,
        key=f"{layout.how_chosen(standings)} {layout.key(standings)}",
        across=layout.across_table(standings) if standings.compares else None,
        pairs=findings.pairs_table(standings),
        diagram=list(draw("critical-difference", partial(comparisons.critical_difference, standings))),
        streams=streams,
        failures=findings.failures_table(study),
        data=findings.data_table(study),
        sweep=_sweep_lines(json.loads(study.results.attrs.get("sweep", "{}"))),
        versions=json.loads(study.results.attrs.get("versions", "{}")),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    save(path, page.encode(errors="replace"))
    return path


def _titled(selection: Selection, rows: list[Row], title: str) -> PrintedTable:
    table = layout.stream_table(selection, rows)
    return replace(table, title=f"{title}. {table.title}")


def _plots(selection: Selection) -> Iterator[tuple[str, Callable[[], Figure]]]:
    yield "over-time", partial(comparisons.over_time, selection)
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


def _encoded(figure: Figure, format: str) -> bytes:
    content = io.BytesIO()
    # TrueType in PDF, which publishers ask for; and no dates or random ids, so that equal results give equal files.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "pdf.fonttype": 42}):
        undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(format)
        figure.savefig(content, format=format, dpi=150, metadata=undated)
    return content.getvalue()


def _stems(study: Study) -> list[str]:
    """The streams' names as parts of file names, distinct even where case is ignored."""
    stems = [re.sub(r"[^\w]+", "-", stream.name).strip("-")[:60] for stream in study.streams]
    folded = [stem.casefold() for stem in stems]
    return [s if s and folded.count(s.casefold()) == 1 else f"{s or 'stream'}.{i + 1}" for i, s in enumerate(stems)]


def _sweep_lines(sweep: dict[str, Any]) -> list[str]:
    entries = [(key, value) for key, value in sweep.items() if key not in ("streams", "grid")]
    entries += [("grid", table) for table in sweep.get("grid", [])]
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

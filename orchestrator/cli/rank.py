"""`streamsweep rank`, and the options that the other commands on results share with it."""

from pathlib import Path
from typing import Annotated, Any

import typer

from learners.errors import InputError
from orchestrator.cli.startup import import_xarray
from orchestrator.ranking.default_metric import AS_RUN


def _as_run_unless_given(context: typer.Context, metric: str) -> str:
    source = context.get_parameter_source("metric")
    return AS_RUN if source and source.name == "DEFAULT" else metric


Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A run folder, or a results.nc file.")]
More = Annotated[list[Path] | None, typer.Argument(metavar="[DIR]...", help="Further runs, to be joined with it.")]
Where = Annotated[
    list[str] | None, typer.Option(metavar="CONDITION=VALUE", help="Only such streams, as in labelled=0.1.")
]
Metric = Annotated[
    str,
    typer.Option(
        metavar="M",
        help="Any score that the results hold. [default: that of the last run, or cost, accuracy or rmse]",
        show_default=False,
        callback=_as_run_unless_given,
    ),
]
Select = Annotated[
    str | None,
    typer.Option(metavar="prefix|online|other-streams|hindsight", help="How settings are chosen. [default: prefix]"),
]
Prefix = Annotated[float, typer.Option(metavar="SHARE", help="How much of each stream `prefix` chooses on.")]


By = Annotated[str, typer.Option(metavar="setting|learner", help="Rank settings, or each learner's best.")]
All = Annotated[bool, typer.Option("--all", help="Also take in the folder's earlier sweeps.")]
Report = Annotated[
    list[str] | None, typer.Option("--report", metavar="M,M", help="Further metrics of the chosen settings.")
]
Learners = Annotated[
    list[str] | None, typer.Option("--learner", metavar="NAME", help="Show only the learners or named grids so given.")
]
LookFile = Annotated[Path | None, typer.Option(metavar="FILE", help="A TOML file of names, order and colours.")]


def rank(
    folder: Folder,
    more: More = None,
    metric: Metric = "accuracy",
    select: Select = None,
    prefix: Prefix = 0.2,
    by: By = "setting",
    top: Annotated[
        int | None, typer.Option(metavar="N", help="Settings to show. [default: 10, or 5 for several streams]")
    ] = None,
    across: Annotated[bool, typer.Option("--across", help="Print only the table across streams.")] = False,
    format: Annotated[str, typer.Option(metavar="table|csv|markdown|latex", help="How to print.")] = "table",
    all: All = False,
    where: Where = None,
    group: Annotated[
        list[str] | None, typer.Option(metavar="CONDITION", help="A table and tests for each of its values.")
    ] = None,
    name: Annotated[
        list[str] | None, typer.Option(metavar="NAME=SHOWN", help="The display name of a learner or stream.")
    ] = None,
    reference: Annotated[
        str | None, typer.Option(metavar="LEARNER", help="Count wins, ties and losses against this one.")
    ] = None,
    settings: Annotated[bool, typer.Option("--settings", help="Add a table of the learners' parameters.")] = False,
    caption: Annotated[str | None, typer.Option(metavar="TEXT", help="The table's caption.")] = None,
    label: Annotated[str | None, typer.Option(metavar="KEY", help="The table's label in LaTeX.")] = None,
    report: Report = None,
    learners: Learners = None,
    look: LookFile = None,
    table: Annotated[
        str | None,
        typer.Option(metavar="M|combined|ablation|data-sets|settings", help="Print only this table."),
    ] = None,
    deviations: Annotated[bool, typer.Option(help="Show the deviations over seeds.")] = True,
    ranks: Annotated[bool, typer.Option(help="Show the ranks.")] = True,
    baselines: Annotated[bool, typer.Option(help="Show the baselines.")] = True,
    notes: Annotated[bool, typer.Option(help="Show the notes under each table.")] = True,
    digits: Annotated[int | None, typer.Option(metavar="N", help="The decimals of the scores.")] = None,
) -> None:
    """Choose settings on some rows, and print their scores on others, beside the baselines."""
    from orchestrator.ranking import api, tables

    import_xarray()
    conditions = pairs(where, "--where")
    names = {key: values[-1] for key, values in pairs(name, "--name").items()}
    results = results_in(folder, all, more, look)
    ranked = api.rank(
        results,
        metric,
        select=select,
        by=by,
        top=top,
        prefix=prefix,
        where=conditions,
        group=group or (),
        report=metrics_in(report),
        learners=learners or None,
    )
    text = ranked.render(
        format,
        across=across,
        names=names,
        reference=reference,
        settings=settings,
        caption=caption,
        label=label,
        table=table,
        deviations=deviations,
        ranks=ranks,
        baselines=baselines,
        notes=notes,
        digits=digits,
    )
    print(text)
    if format == "csv":
        for warning in ranked.warnings:
            typer.echo(f"Warning: {tables.one_line(warning)}", err=True)


def pairs(entries: list[str] | None, option: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for entry in entries or []:
        key, sign, value = entry.partition("=")
        if not (key and sign):
            raise InputError(f"{option} takes NAME=VALUE, not {entry!r}.")
        found.setdefault(key, []).append(value)
    return found


def metrics_in(entries: list[str] | None) -> list[str]:
    return [name.strip() for entry in entries or [] for name in entry.split(",")]


def results_in(folder: Path, all: bool, more: list[Path] | None = None, look: Path | None = None) -> Any:
    """What to give `rank` and its like: the folder itself, or with --all the results of all its sweeps."""
    from learners.params import check_names
    from orchestrator.files import read_toml
    from orchestrator.ranking.look import with_look
    from orchestrator.results.merging import merge
    from orchestrator.results.netcdf import read

    runs: list[Any] = [folder, *(more or [])]
    if all:
        runs = [read(path, detail=True, all=True) for path in runs]
    results = merge(runs) if more else runs[0]
    if look is None:
        return results
    with read_toml(look, "look") as tables:
        check_names(tables, ("names", "order", "colours"), "A look", "section")
        return with_look(results, **tables)

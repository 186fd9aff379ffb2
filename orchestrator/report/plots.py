"""Plots of results, as matplotlib figures.

`results` is whatever `rank` takes, and `metric` and `select` mean what they do there. `stream` is a name, or conditions
such as `{"data_set": "elec", "delay": 0}`, and may be left out if there is only one. `learner` defaults to the best
that the plot can show, and `learners` are the only ones to show. Names, order and colours come from `with_look`.

The plots of one stream show single settings, and so refuse `select="online"`. In regression they leave out the periods
of a wild target, and say so.

>>> by_neurons(results, x="k").savefig("k.png")
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from learners.errors import InputError
from learners.params import Param, check_table
from orchestrator import files
from orchestrator.ranking.default_metric import AS_RUN
from orchestrator.ranking.selection import Selection, select_all
from orchestrator.ranking.standings import TOP, Standings
from orchestrator.ranking.study import Study, Where
from orchestrator.report import comparisons, conditions, curves, forecasts, parameters, saving, variants, voters
from orchestrator.report import critical_difference as diagram
from orchestrator.results.netcdf import Results, opened

_WINDOW = Param("window", int, None, "In rows.", low=1)
_FADING = Param("fading", float, None, "For each row.", above=0, below=1)
_COST = Param("x", str, "seconds", "What a setting costs.", choices=tuple(comparisons.COSTS))
_TEST = Param("test", str, "nemenyi", "Which test joins the entrants.", choices=tuple(diagram.TESTS))
Learners = Sequence[str] | None


def over_time(
    results: Results,
    stream: str | Where = None,
    *,
    select: str | None = None,
    top: int = 4,
    metric: str = AS_RUN,
    window: int | None = None,
    fading: float | None = None,
    learners: Learners = None,
) -> Figure:
    """The score by period of the best learners, or of one learner's best settings, with drift marks and traces.

    With `window` each point covers the last so many rows, and with `fading` all rows so far, each weighing this factor
    less than the next. Both count in whole periods. For a metric that is known only for the whole stream, it shows the
    accuracy or RMSE of the settings that this chooses.
    """
    memory = check_table({"window": window, "fading": fading}, (_WINDOW, _FADING), "over_time")
    if len(memory) > 1:
        raise InputError("over_time takes a window or a fading factor, not both.")
    selection = _selection(results, stream, metric, select, learners)
    return comparisons.over_time(selection, TOP.check(top, "over_time"), **memory)


def against_truth(
    results: Results,
    stream: str | Where = None,
    *,
    metric: str = AS_RUN,
    select: str | None = None,
    top: int = 1,
    learners: Learners = None,
) -> Figure:
    """The predicted numbers against the truth: as means by period, and one by one for the last 200 rows."""
    selection = _selection(opened(results, detail=True), stream, metric, select, learners)
    return forecasts.against_truth(selection, TOP.check(top, "against_truth"))


def by_condition(
    results: Results,
    x: str = "labelled",
    *,
    metric: str = AS_RUN,
    select: str | None = None,
    where: Where = None,
    top: int | None = None,
    names: Mapping[str, str] | None = None,
    learners: Learners = None,
) -> Figure:
    """The score against a condition, with a line for each of the `top` learners and a panel for each data set.

    Further conditions get panels of their own, unless `where` picks one. `names` are as for a table.
    """
    standings = Standings(_selections(results, metric, select, where, learners, names), "learner")
    return conditions.by_condition(standings, x, top and TOP.check(top, "by_condition"))


def save(figure: Figure, path: str | os.PathLike[str], width: float | str | None = None) -> None:
    """Write a figure as PDF, SVG or PNG.

    With a `width` in inches, or "column" (3.4) or "page" (7), it is laid out anew for print, without its headings.
    """
    format = Path(path).suffix.lower()[1:]
    if format not in saving.FORMATS:
        raise InputError(f"Cannot save a figure as {path}. Give a name that ends in .pdf, .svg or .png.")
    figure = figure if width is None else saving.for_print(figure, saving.WIDTH.check(width, "save"))
    files.save(files.check_destination(Path(path)), saving.encoded(figure, format))


def committee(results: Results, stream: str | Where = None, *, metric: str = AS_RUN) -> Figure:
    """The weight of each family of voters over time, in the best committee, and which family led when."""
    return voters.committee(_selection(results, stream, metric, None))


def roc(
    results: Results,
    stream: str | Where = None,
    *,
    metric: str = "auc",
    select: str | None = None,
    top: int = 4,
    learners: Learners = None,
) -> Figure:
    """The ROC curves of the settings that `over_time` would show. The run must have kept probabilities.

    It is of the whole stream, and with more than two classes the mean over those.
    """
    return curves.roc(_with_curves(results, stream, metric, select, learners), TOP.check(top, "roc"))


def precision_recall(
    results: Results,
    stream: str | Where = None,
    *,
    metric: str = "average_precision",
    select: str | None = None,
    top: int = 4,
    learners: Learners = None,
) -> Figure:
    """Precision against recall, as for `roc`."""
    return curves.precision_recall(
        _with_curves(results, stream, metric, select, learners), TOP.check(top, "precision_recall")
    )


def calibration(
    results: Results,
    stream: str | Where = None,
    *,
    metric: str = "brier",
    select: str | None = None,
    top: int = 4,
    learners: Learners = None,
) -> Figure:
    """How often a class was the true one, against the probability that it was given, with all classes pooled."""
    return curves.calibration(_with_curves(results, stream, metric, select, learners), TOP.check(top, "calibration"))


def by_neurons(
    results: Results,
    stream: str | Where = None,
    *,
    learner: str | None = None,
    x: str = "neurons",
    hue: str = "activation",
    metric: str = AS_RUN,
    select: str | None = None,
) -> Figure:
    """The score against the width of the layer, or any numeric parameter `x`, with a curve for each value of `hue`.

    The other parameters are held at their chosen values.
    """
    return parameters.by_neurons(_selection(results, stream, metric, select), learner, x, hue)


def heat_map(
    results: Results,
    stream: str | Where = None,
    *,
    x: str | None = None,
    y: str | None = None,
    learner: str | None = None,
    metric: str = AS_RUN,
    select: str | None = None,
) -> Figure:
    """The score by two parameters, by default the two that matter most. The others are chosen for each cell."""
    return parameters.heat_map(_selection(results, stream, metric, select), learner, x, y)


def importance(
    results: Results,
    stream: str | Where = None,
    *,
    learner: str | None = None,
    metric: str = AS_RUN,
    select: str | None = None,
) -> Figure:
    """The share of the score's variance that each parameter explains, with a panel for each grid of a union.

    A share "alone" is the variance between the means of a parameter's values: on a full grid, Sobol's first-order
    index. These add up to at most 100%. A share "with interactions" is what remains when all the others are fixed, or
    Sobol's total index. There `activation` is also credited with `gamma`, which depends on it.

    It shows one learner, with up to 12 panels. Grids that only divide a full grid among them count as that one, and so
    does a union within a nested parameter. Sampled and single settings share a last panel. Where most settings have no
    neighbour that differs only in a parameter, that gets only its share alone, in a few equally filled ranges.
    """
    return parameters.importance(_selection(results, stream, metric, select), learner)


def pareto(
    results: Results,
    stream: str | Where = None,
    *,
    metric: str = AS_RUN,
    select: str | None = None,
    x: str = _COST.default,
    learners: Learners = None,
) -> Figure:
    """Every setting's score against its "seconds" or its "model_bytes", with the Pareto front.

    Settings that share work divide its time, so each takes longer alone.
    """
    return comparisons.pareto(_selection(results, stream, metric, select, learners), _COST.check(x, "pareto"))


def critical_difference(
    results: Results,
    *,
    by: str = "learner",
    metric: str = AS_RUN,
    select: str | None = None,
    top: int | None = None,
    where: Where = None,
    names: Mapping[str, str] | None = None,
    learners: Learners = None,
    test: str = _TEST.default,
) -> Figure:
    """The average ranks across data sets, joined where the `test` finds no difference: "nemenyi", or "wilcoxon".

    Wilcoxon's has Holm's correction over all pairs.
    """
    test = _TEST.check(test, "critical_difference")
    selections = _selections(results, metric, select, where, learners, names)
    return diagram.critical_difference(Standings(selections, by, top), test)


def ablation(
    results: Results,
    reference: str,
    *,
    metric: str = AS_RUN,
    select: str | None = None,
    where: Where = None,
    learners: Learners = None,
) -> Figure:
    """What each variant gains or loses against the `reference`, on each data set and on average.

    The variants are the other `learners`, or by default the named grids that have the reference's learner.
    """
    return variants.ablation(Standings(_selections(results, metric, select, where, learners), "learner"), reference)


def sensitivity(
    results: Results,
    x: str,
    *,
    learner: str | None = None,
    metric: str = AS_RUN,
    select: str | None = None,
    where: Where = None,
) -> Figure:
    """How far each value of the parameter `x`, number or not, lies from the best: on each data set, and on average."""
    return variants.sensitivity(Standings(_selections(results, metric, select, where, None), "learner"), x, learner)


def _with_curves(
    results: Results, stream: str | Where, metric: str, select: str | None, learners: Learners
) -> Selection:
    return _selection(Study(results, "auc").results, stream, metric, select, learners)


def _selection(
    results: Results, stream: str | Where, metric: str, select: str | None, learners: Learners = None
) -> Selection:
    if select == "online":
        raise InputError("This plot shows single settings, and online selection follows many. Select by prefix.")
    study = Study(results, metric, learners=learners)
    return Selection(study.stream(stream), study.metric, select).by_learner.shown()


def _selections(
    results: Results,
    metric: str,
    select: str | None,
    where: Where,
    learners: Learners,
    names: Mapping[str, str] | None = None,
) -> list[Selection]:
    study = Study(results, metric, where=where, learners=learners)
    study.look = study.look.with_names(names)
    return select_all(study, select)

"""What each variant of a method gains or loses against the whole method."""

import math

import numpy as np

from learners.errors import InputError, suggest
from orchestrator.evaluation.scoring.metric import Metric, ratio
from orchestrator.ranking import layout
from orchestrator.ranking.across import Column, comparison_columns, comparison_notes, table_of
from orchestrator.ranking.layout import Style
from orchestrator.ranking.selection import Row, deviation
from orchestrator.ranking.standings import Standings
from orchestrator.ranking.study import Study
from orchestrator.ranking.tables import PrintedTable

_RELATIVE = Metric("change relative to the whole method")


class Ablation:
    """A method and its variants: the learners that were asked for, or else the entrants that share its learner."""

    def __init__(self, standings: Standings, method: str | None) -> None:
        study = standings.study
        if method is None:
            raise InputError(
                "An ablation needs the whole method. Name it with --reference, or reference= in Python: one of "
                f"{', '.join(study.learners)}."
            )
        if method not in study.learners:
            hint = suggest(method, study.learners)
            raise InputError(f"An ablation needs the whole method as its reference, not {method!r}. {hint}")
        entrants = list(study.learners) if study.is_narrowed else _sharing_a_learner(study, method)
        if len(entrants) < 2:
            raise InputError(
                f'{method} has no variants. Name their grids, as in Grid(...).named("no weighting"), or say which '
                "learners to compare with it."
            )
        self.method = method
        self.standings = standings.among(entrants)
        self.variants = [name for name in self.standings.shown if name != method]
        about = standings.about
        self.is_relative = about.is_ratio_scale
        self.about = _RELATIVE if self.is_relative else about

    @property
    def unit(self) -> str:
        """What the changes are in, after a space."""
        if self.is_relative:
            return " (%)"
        return " (points)" if self.about.fraction else ""

    def changes(self, variant: str) -> np.ndarray:
        """A variant's score less the method's, as data sets by seeds."""
        whole = self._by_seed(self.method)
        return self._change(self._by_seed(variant), whole)

    def mean_changes(self, variant: str) -> np.ndarray:
        """The same for the means over seeds, on each data set."""
        scores, whole = (
            np.array([row[self.standings.metric] if row else np.nan for row in self.rows(name)])
            for name in (variant, self.method)
        )
        return self._change(scores, whole)

    def overall(self, variant: str) -> float:
        """The mean change over the data sets, which is geometric for relative changes."""
        changes = self.mean_changes(variant)
        if not self.is_relative:
            return float(changes.mean())
        return float(np.prod((1 + changes) ** (1 / len(changes))) - 1)

    def rows(self, entrant: str) -> list[Row | None]:
        return [self.standings.row(entrant, selections) for selections in self.standings.data_sets.values()]

    def _change(self, scores: np.ndarray, whole: np.ndarray) -> np.ndarray:
        return ratio(scores, whole) - 1 if self.is_relative else scores - whole

    def _by_seed(self, entrant: str) -> np.ndarray:
        unknown = np.full(len(self.standings.study.seeds), np.nan)
        return np.array([row["by_seed"][self.standings.metric] if row else unknown for row in self.rows(entrant)])


def _sharing_a_learner(study: Study, method: str) -> list[str]:
    learners = study.settings.learners_of
    return [name for name in study.learners if learners(name) & learners(method)]


def ablation_table(standings: Standings, style: Style) -> PrintedTable:
    """The method's score on each data set, and below it each variant's change."""
    ablation = Ablation(standings, style.reference)
    standings = ablation.standings
    metric = standings.metric
    method = style.look.name(ablation.method)
    cells = [[layout.score(row, metric, style) if row else "n/a" for row in ablation.rows(ablation.method)]]
    for variant in ablation.variants:
        pairs = zip(ablation.mean_changes(variant), ablation.changes(variant), strict=True)
        cells.append([_change_text(ablation, mean, deviation(by_seed), style) for mean, by_seed in pairs])
    by_data_set = zip(standings.data_sets, zip(*cells, strict=True), strict=True)
    columns = [Column(style.look.name(data_set), list(column)) for data_set, column in by_data_set]
    entrants = [ablation.method, *ablation.variants]
    summary = []
    if len(columns) > 1:
        mean = standings.about.text(standings.mean_over_data_sets(ablation.method), style.digits)
        changes = [_change_text(ablation, ablation.overall(variant), math.nan, style) for variant in ablation.variants]
        summary.append(
            Column(
                "geometric mean" if ablation.is_relative else "mean", ["" if standings.is_relative else mean, *changes]
            )
        )
        summary += comparison_columns(standings, entrants, style)
    notes = [
        f"Each variant shows its change from the first row{ablation.unit}, seed by seed, with settings of its own.",
        layout.how_chosen(standings, style.look),
        *layout.how_averaged(standings),
        *standings.left_out,
        *(comparison_notes(standings, style) if summary else ()),
    ]
    title = f"Ablation of {method}: {layout.with_unit(metric, style.look)}"
    names = Column("variant", list(map(style.look.name, entrants)))
    return table_of(title, names, columns + summary, notes, last_columns=len(summary))


def _change_text(ablation: Ablation, change: float, spread: float, style: Style) -> str:
    text, spread_text = ablation.about.texts(change, spread if style.deviations else math.nan, style.digits)
    if math.isnan(change):
        return text
    sign = "" if text.startswith("-") else "+"
    return layout.cell(sign + text + "%" * ablation.is_relative, spread_text, style)

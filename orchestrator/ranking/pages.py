"""Which tables a ranking prints, and how each is laid out for its format."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import pandas as pd

from learners.errors import InputError, suggest
from orchestrator.ranking import across, frames, layout
from orchestrator.ranking.ablation import ablation_table
from orchestrator.ranking.data_sets import data_sets_table
from orchestrator.ranking.layout import Style
from orchestrator.ranking.standings import Standings
from orchestrator.ranking.tables import PrintedTable, latex_blocks

Maker = Callable[[Standings, Style], PrintedTable]
_SPECIAL: dict[str, Maker] = {
    "combined": across.combined_table,
    "ablation": ablation_table,
    "data-sets": data_sets_table,
    "settings": layout.settings_table,
}
_FRAMES = {
    "combined": frames.combined,
    "ablation": frames.ablation,
    "data-sets": frames.data_sets,
    "settings": frames.settings,
}


class Pages:
    """The tables of a ranking, and of each of its groups, in one style and format."""

    def __init__(
        self, standings: Standings, groups: dict[str, Standings], style: Style, format: str, alone: bool = False
    ) -> None:
        """A table that stands `alone` says itself how to read its numbers, as one in LaTeX always does."""
        self.standings = standings
        self.groups = groups
        self.style = style
        self.format = format
        self.alone = alone

    def usual(self, across_only: bool, caption: str | None, label: str | None) -> list[PrintedTable]:
        """The table of each stream; then those across streams, by the metric and by each reported one."""
        standings = self.standings
        shown = [] if across_only else self._stream_tables()
        if not (across_only or standings.compares or self.style.reference):
            return [replace(shown[0], caption=caption, label=label), *shown[1:]]
        shown += self.named(standings.metric, caption, label)
        for metric in standings.study.reported_metrics:
            own_caption = caption and f"{caption} ({layout.with_unit(metric, self.style.look)})"
            shown += self.named(metric, own_caption, label and f"{label}-{metric}")
        if self.groups or (across_only and self.format == "latex"):
            return shown
        within = across.conditions_table(standings, self.style)
        return [*shown, within] if within else shown

    def named(self, name: str, caption: str | None, label: str | None) -> list[PrintedTable]:
        """One table, for each group if it has scores."""
        make = self._maker(name, caption)
        tables = []
        for i, (group, part) in enumerate(self._parts(name).items()):
            table = make(part, self.style)
            suffix = f" ({group})" if group else ""
            own_label = f"{label}-{i + 1}" if label and i > 0 else label
            tables.append(
                replace(table, title=table.title + suffix, caption=caption and caption + suffix, label=own_label)
            )
        return tables

    def frame(self, name: str) -> pd.DataFrame:
        """The figures of one table, with those of each group below the last."""
        records = []
        for group, part in self._parts(name).items():
            if name in _FRAMES:
                found = _FRAMES[name](part, self.style)
            else:
                found = frames.scores(part.reporting(self._metric(name)), self.style)
            records += [record | {"group": group} if group else record for record in found]
        return pd.DataFrame(records)

    def _parts(self, name: str) -> dict[str, Standings]:
        return self.groups if self.groups and name not in ("data-sets", "settings") else {"": self.standings}

    def _maker(self, name: str, caption: str | None) -> Maker:
        if name == "ablation":
            return partial(self._for_print, ablation_table, caption)
        if name in _SPECIAL:
            return _SPECIAL[name]
        metric = self._metric(name)
        return lambda part, style: self._for_print(across.across_table, caption, part.reporting(metric), style)

    def _metric(self, name: str) -> str:
        study = self.standings.study
        metrics = [self.standings.metric, *study.reported_metrics]
        metric = name if name in metrics else study.task.resolve_metric(name)
        if metric not in metrics:
            hint = suggest(name, [*_SPECIAL, *metrics])
            raise InputError(f"There is no table {name!r}. {hint} A further metric must be given to report first.")
        return metric

    def _stream_tables(self) -> list[PrintedTable]:
        standings = self.standings
        pairs = zip(standings.selections, standings.rows, strict=True)
        tables = [layout.stream_table(selection, rows, self.style, standings.by_score) for selection, rows in pairs]
        # In a terminal the long names of settings come last, where they push no figure off the screen.
        return tables if self.format == "table" else [table.names_first() for table in tables]

    def _for_print(self, make: Maker, caption: str | None, standings: Standings, style: Style) -> PrintedTable:
        """The table in the layout with the fewest blocks. Print prefers learners as columns, and cells of one line."""
        table = make(standings, style)
        key = layout.key(standings, style, alone=True, titled=caption is None)
        as_columns = standings.entrant == "learner" and make is across.across_table
        if self.format != "latex":
            table = replace(table, notes=[key, *table.notes]) if self.alone else table
            return table.transposed() if self.format == "markdown" and as_columns else table
        layouts = [table, replace(make(standings, style._replace(stacked=True)), stacked=True)]
        if as_columns:
            layouts = [*(each.transposed() for each in layouts), *layouts]
        best = min(layouts, key=lambda each: len(latex_blocks(each)))
        return replace(best, notes=[key, *best.notes])

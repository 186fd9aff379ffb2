"""The screen with which a run ends: the answer, and a short table."""

from dataclasses import replace

from orchestrator.ranking import across, layout
from orchestrator.ranking.cautions import listed, suspicions
from orchestrator.ranking.default_metric import AS_RUN
from orchestrator.ranking.layout import Style
from orchestrator.ranking.selection import Row, Selection, select_all
from orchestrator.ranking.standings import Standings
from orchestrator.ranking.study import Study
from orchestrator.ranking.tables import PrintedTable
from orchestrator.results.netcdf import Results

MOST_ROWS = 12  # of learners or streams
MOST_SETTINGS = 5


class Summary:
    """On one stream, the answer is the setting that `export` saves."""

    def __init__(self, results: Results, metric: str = AS_RUN) -> None:
        study = Study(results, metric)
        selections = select_all(study, None)
        self.style = Style(study.look)
        if len(study.learners) == 1:
            self.standings = Standings(selections, "setting", MOST_SETTINGS)
        else:
            self.standings = Standings(selections, "learner", as_chosen=len(selections) == 1)

    @property
    def table(self) -> PrintedTable:
        """Its title is the answer."""
        standings = self.standings
        if not any(standings.rows):
            return PrintedTable("No setting has a score.", [], [], "")
        if len(standings.selections) == 1:
            return self._one_stream()
        return self._learners() if standings.by == "learner" and standings.leader else self._streams()

    @property
    def warnings(self) -> list[str]:
        """Those that the user can act on, gravest first."""
        return [*suspicions(self.standings.selections), *self.standings.advice]

    def _one_stream(self) -> PrintedTable:
        (selection,) = self.standings.selections
        (rows,) = self.standings.rows
        table = layout.stream_table(selection, rows[:MOST_ROWS], self.style, by_score=False)
        first = next((row for row in rows if not selection.stream.diverged[row["position"]]), rows[0])
        figures = f"{selection.metric} {layout.with_sign(first[selection.metric], selection.metric)}"
        answer = f"Best on {selection.stream.name}: {first['setting']}, with {figures}."
        return replace(table, title=answer, notes=[*table.notes, *_more(len(rows), "learners")])

    def _learners(self) -> PrintedTable:
        standings = self.standings
        average = standings.ranks.mean(axis=1)
        leaders = listed(average.index[average == average.min()])
        count = len(standings.ranks.columns)
        over = f"over {count} data sets, with average rank {average.min():.2f}"
        if count == 1:
            over = f"on {standings.ranks.columns[0]}, averaged over its conditions"
        table = across.combined_table(standings, self.style)
        entrants = len(standings.shown)
        rows = table.rows[: min(entrants, MOST_ROWS)] + table.rows[entrants:]
        notes = [f"{table.title}. {table.notes[0]}", *table.notes[1:], *_more(entrants, "learners")]
        return replace(table, title=f"Best by {standings.metric} {over}: {leaders}.", rows=rows, notes=notes)

    def _streams(self) -> PrintedTable:
        standings = self.standings
        pairs = zip(standings.selections, standings.rows, strict=True)
        lines = [self._stream_line(selection, rows) for selection, rows in pairs]
        winner = standings.overall_winner()
        setting = "none" if winner is None else standings.study.settings.label(winner)
        answer = f"Best by {standings.metric} over {len(lines)} streams: {setting}."
        metric = layout.with_unit(standings.metric, direction=False)
        header = ["stream", metric, *standings.study.task.baselines, "its own choice"]
        align = "l" + "r" * (len(header) - 2) + "l"
        notes = [layout.how_chosen(standings), *_more(len(lines), "streams")]
        return PrintedTable(answer, header, lines[:MOST_ROWS], align, notes)

    def _stream_line(self, selection: Selection, rows: list[Row]) -> list[str]:
        metric = selection.metric
        baselines = [layout.number(row[metric], metric) for row in selection.baselines()]
        if not rows:
            return [selection.stream.name, "n/a", *baselines, "no setting has a score"]
        return [selection.stream.name, layout.score(rows[0], metric), *baselines, rows[0]["setting"]]


def _more(count: int, nouns: str) -> list[str]:
    return [f"These are the first {MOST_ROWS} of {count} {nouns}."] if count > MOST_ROWS else []

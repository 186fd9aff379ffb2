"""Tables as text, Markdown, HTML, LaTeX and CSV. Whatever a name holds but `maths`, it stays text."""

import html
import itertools
import re
import shutil
import sys
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from orchestrator.ranking import maths, symbols

BREAK = "\ue000"  # between the lines of a cell
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
PIPE_WIDTH = 120  # of tables, where there is no terminal
PAGE_WIDTH = 112  # characters, which fill an article's page at three quarters of footnote size
STACKED_WIDTH = 150  # the same for a stacked table, whose gaps are narrower and whose widest lines are smaller
UNSHRUNK_WIDTH = 84  # which fit at full footnote size
PAGE_LINES = 36
_FIT = r"\ifdim\wd0>\linewidth\ifdefined\resizebox\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi\usebox0"


@dataclass(frozen=True)
class PrintedTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    align: str  # "l" or "r" for each column
    notes: list[str] = field(default_factory=list)
    bold: set[tuple[int, int]] = field(default_factory=set)  # rows and columns
    caption: str | None = None  # which takes the title's place
    label: str | None = None
    last_rows: int = 0  # that a rule sets off
    last_columns: int = 0  # which become those when it is transposed
    stacked: bool = False  # whether its cells have their details on a second line

    @property
    def widths(self) -> list[int]:
        return [max(map(_width, column)) for column in zip(self.header, *self.rows, strict=True)]

    @property
    def width(self) -> int:
        """In characters, with two between columns."""
        return sum(self.widths) + 2 * len(self.header) - 2

    def transposed(self) -> "PrintedTable":
        """Swap rows and columns. The first column, which names the rows, becomes the header."""
        (_, *names), *rows = map(list, zip(self.header, *self.rows, strict=True))
        return replace(
            self,
            header=["", *names],
            rows=rows,
            align="l" + "r" * len(names),
            bold={(j - 1, i + 1) for i, j in self.bold},
            last_rows=self.last_columns,
            last_columns=self.last_rows,
        )

    def names_first(self) -> "PrintedTable":
        """Move the last column to the front, where print has it."""
        header, *rows = ([row[-1], *row[:-1]] for row in (self.header, *self.rows))
        bold = {(i, j + 1) for i, j in self.bold}
        return replace(self, header=header, rows=rows, align=self.align[-1] + self.align[:-1], bold=bold)

    def fitted(self, width: int, unwrapped: int | None = None) -> list["PrintedTable"]:
        """Cut the table into blocks of this width. Text wraps, and is repeated beside each block of figures.

        Headings wrap as soon as the table is wider than `unwrapped`.
        """
        if self.width <= (unwrapped or width):
            return [self]
        widths = self.widths
        texts = [j for j, side in enumerate(self.align) if side == "l"]
        figures = [j for j, side in enumerate(self.align) if side == "r"]
        for j in figures:  # only the heading wraps
            longest_word = max(map(_width, self.header[j].split()), default=0)
            widest_figure = max((_width(row[j]) for row in self.rows), default=0)
            widths[j] = max(min(longest_word, 24), widest_figure)
        room = max(width - sum(widths[j] + 2 for j in figures), width // 3)
        while texts and sum(widths[j] + 2 for j in texts) - 2 > room and max(widths[j] for j in texts) > 8:
            widths[max(texts, key=widths.__getitem__)] -= 1
        left = width + 2 - sum(widths[j] + 2 for j in texts)
        edges = list(itertools.accumulate(widths[j] + 2 for j in figures))
        for count in range(1, 2 * len(figures) + 2):  # blocks of about equal width
            places = ((edge - widths[j] / 2) * count // edges[-1] for j, edge in zip(figures, edges, strict=True))
            groups = itertools.groupby(zip(figures, places, strict=True), lambda pair: pair[1])
            blocks = [[j for j, _ in block] for _, block in groups] or [[]]
            if all(sum(widths[j] + 2 for j in block) <= left or len(block) == 1 for block in blocks):
                break
        return [self._wrapped(sorted(texts + block), widths) for block in blocks]

    def _wrapped(self, columns: list[int], widths: list[int]) -> "PrintedTable":
        """Wrap and keep these columns."""
        header, *rows = ([BREAK.join(_wrap(row[j], widths[j])) for j in columns] for row in (self.header, *self.rows))
        bold = {(i, columns.index(j)) for i, j in self.bold if j in columns}
        return replace(self, header=header, rows=rows, align="".join(self.align[j] for j in columns), bold=bold)


def one_line(text: str) -> str:
    """Replace line breaks and a terminal's control codes with spaces."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)


def as_text(tables: Sequence[PrintedTable], notes: Sequence[str]) -> str:
    """Write tables to fit the terminal. Prose is wrapped only there, so that in a pipe a sentence is a line."""
    columns = shutil.get_terminal_size((PIPE_WIDTH, 0)).columns
    wraps = bool(sys.stdout) and sys.stdout.isatty()

    def prose(*texts: str) -> list[str]:
        if not wraps:
            return list(map(_text, texts))
        return [line for text in texts for line in _wrap(_text(text), columns)]

    blocks = []
    for table in tables:
        parts = table.fitted(columns) if table.rows else []
        body: list[str] = []
        for i, part in enumerate(parts):
            if i > 0:
                body.append("")
            body += itertools.chain(*_padded(part, _text, "  "))
        blocks.append([*prose(table.caption or table.title), *body, *prose(*table.notes)])
    blocks.append(prose(*notes))
    paragraphs = ["\n".join(line.rstrip() for line in block) for block in blocks if block]
    return "\n\n".join(paragraphs)


def as_markdown(tables: Sequence[PrintedTable], notes: Sequence[str]) -> str:
    blocks = []
    for table in tables:
        header, *rows = itertools.chain(*_padded(table, _markdown, " | ", "**{}**"))
        rule = " | ".join({"l": ":--", "r": "--:"}[side] for side in table.align)
        title = _markdown(table.caption or table.title).strip()
        blocks += [f"**{title}**", "\n".join(f"| {r} |" for r in (header, rule, *rows))]
        blocks += map(_markdown, table.notes)
    return "\n\n".join([*blocks, *map(_markdown, notes)])


def as_html(tables: Sequence[PrintedTable], notes: Sequence[str]) -> str:
    """Write tables for a notebook, whose MathJax must leave dollars alone."""
    parts = []
    for table in tables:
        parts += [f"<p><b>{_html(table.title)}</b></p>", "<table>"]
        for i, row in enumerate([table.header, *table.rows], -1):
            tag = "td" if i >= 0 else "th"
            cells = []
            for j, (side, cell) in enumerate(zip(table.align, row, strict=True)):
                style = {"l": "left", "r": "right"}[side]
                if (i, j) in table.bold:
                    style += "; font-weight: bold"
                cells.append(f'<{tag} style="text-align: {style}">{_html(cell)}</{tag}>')
            parts.append(f"<tr>{''.join(cells)}</tr>")
        parts += ["</table>", f"<p>{_html(' '.join(table.notes))}</p>"]
    parts += (f"<p>{_html(note)}</p>" for note in notes)
    return "\n".join(['<div class="tex2jax_ignore mathjax_ignore">', *parts, "</div>"])


def as_latex(tables: Sequence[PrintedTable], notes: Sequence[str]) -> str:
    """Write tables for booktabs and graphicx, wide ones in blocks and long ones in pages. Notes become comments."""
    floats: list[str] = []
    for table in tables:
        pages = _latex_pages(table)
        title = _latex(table.caption or f"{table.title}.")
        below = " ".join(map(_latex, table.notes))
        for page in pages:
            first = page is pages[0]
            last = page is pages[-1]
            caption = title if first else f"{title} (Continued.)"
            placement = "[p]" if len(pages) > 1 else ""
            lines = [r"\begin{table}" + placement, r"\centering", f"\\caption{{{caption}}}"]
            if table.label and first:
                lines.append(f"\\label{{{table.label}}}")
            gap = 2.5 if table.stacked and table.width > PAGE_WIDTH else 4
            lines += [rf"\smallskip\footnotesize\setlength{{\tabcolsep}}{{{gap}pt}}", *page]
            if below and last:
                lines.append(f"\\parbox{{\\linewidth}}{{\\raggedright {below}}}")
            lines.append(r"\end{table}")
            if len(floats) % 12 == 11:
                lines.append(r"\clearpage")
            floats.append("\n".join(lines))
    comments = "\n".join(f"% {_latex(note)}" for note in notes)
    foreign = " ".join(symbols.unreadable("".join(floats)))
    if foreign:
        comments += f"\n% Warning: pdflatex cannot set {foreign}. Use lualatex or xelatex, with a font that has them."
    return "\n\n".join([*floats, comments]).rstrip()


def latex_blocks(table: PrintedTable) -> list[PrintedTable]:
    """The blocks into which a page's width cuts the table."""
    return table.fitted(STACKED_WIDTH if table.stacked else PAGE_WIDTH, UNSHRUNK_WIDTH)


def _latex_pages(table: PrintedTable) -> list[list[str]]:
    """The lines of the table's tabulars, page by page."""
    pages: list[list[str]] = [[]]
    used = 0
    for part in latex_blocks(table):
        header, *rows = _latex_rows(part)
        for body in _page_by_page(rows):
            if used and used + len(body) > PAGE_LINES:
                pages.append([])
                used = 0
            pages[-1] += [r"\sbox0{%", f"\\begin{{tabular}}{{{part.align}}}", r"\toprule", *header, r"\midrule"]
            pages[-1] += [*body, r"\bottomrule", r"\end{tabular}}", _FIT + r"\par\medskip"]
            used += len(body) + len(header) + 2
    return pages


def _latex_rows(table: PrintedTable) -> list[list[str]]:
    """The lines of the header and of each row, with the rule above the last rows."""
    details = "{{\\scriptsize {}}}" if table.stacked else "{}"
    rows = []
    for i, lines in enumerate(_padded(table, _latex, " & ", "\\textbf{{{}}}", details)):
        rows.append([f"  {line} \\\\" for line in lines])
        if i > 0 and table.stacked and len(lines) > 1:  # the details keep close to their figure
            rows[-1][0] += "[-1.5pt]"
            rows[-1][-1] += "[1.5pt]"
    if 0 < table.last_rows < len(table.rows):
        rows[-table.last_rows].insert(0, r"\midrule")
    return rows


def _page_by_page(rows: list[list[str]]) -> list[list[str]]:
    """The lines of as many whole rows as each page holds."""
    pages: list[list[str]] = [[]]
    for lines in rows:
        if pages[-1] and len(pages[-1]) + len(lines) > PAGE_LINES:
            pages.append([])
        pages[-1] += lines
    return pages


def as_csv(frame: pd.DataFrame) -> str:
    texts = [name for name in frame if not pd.api.types.is_numeric_dtype(frame[name])]
    frame = frame.copy()
    frame[texts] = frame[texts].map(csv_text, na_action="ignore")
    return frame.rename(columns=csv_text).to_csv(index=False, lineterminator="\n").removesuffix("\n")


def csv_text(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula. Numbers and a lone sign are safe."""
    formula = len(text) > 1 and text.lstrip(" ").startswith(tuple("=+-@\t\r")) and not _NUMBER.fullmatch(text)
    return f"'{text}" if formula else text


def _text(text: str) -> str:
    return maths.as_text(one_line(text))


def _html(text: str) -> str:
    return html.escape(maths.as_text(text))


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _text(text))


def _latex(text: str) -> str:
    return maths.written(one_line(text), _latex_text, lambda formula: f"${formula.tex}$")


def _latex_text(text: str) -> str:
    escaped = symbols.escaped(text)
    with_minus_signs = re.sub(r"(?<![\w-])-(?=\d+\.\d)", "$-$", escaped)
    return with_minus_signs.replace("--", "-{}-")


def _wrap(text: str, width: int) -> list[str]:
    text = one_line(text)
    if _width(text) <= width:
        return text.split(BREAK)
    if _width(text) != len(maths.as_text(text)):  # some characters take two columns
        width //= 2
    return maths.wrap(text, max(1, width), break_on_hyphens=False) or [""]


def _padded(
    table: PrintedTable, escape: Callable[[str], str], gap: str, bold: str = "{}", details: str = "{}"
) -> list[list[str]]:
    """The lines of the header, and of each row. `details` is the format of a figure's further lines."""
    header = itertools.zip_longest(*(name.split(BREAK)[::-1] for name in table.header), fillvalue="")
    rows = [[list(map(escape, line)) for line in header][::-1]]
    for i, row in enumerate(table.rows):
        cells = []
        for j, cell in enumerate(row):
            first, *further = map(escape, cell.split(BREAK))
            if table.align[j] == "r":
                further = list(map(details.format, further))
            cells.append([bold.format(first) if (i, j) in table.bold else first, *further])
        rows.append(list(map(list, itertools.zip_longest(*cells, fillvalue=""))))
    widths = [max(map(_width, column)) for column in zip(*itertools.chain(*rows), strict=True)]

    def pad(cell: str, side: str, width: int) -> str:
        room = " " * (width - _width(cell))
        return cell + room if side == "l" else room + cell

    return [[gap.join(map(pad, line, table.align, widths)) for line in lines] for lines in rows]


def _width(text: str) -> int:
    if BREAK in text:
        return max(map(_width, text.split(BREAK)))
    text = maths.as_text(text)
    return len(text) + sum(unicodedata.east_asian_width(character) in "WF" for character in text)

"""Tables as text, Markdown, HTML, LaTeX and CSV. Whatever a name holds, it stays text."""

import html
import itertools
import re
import shutil
import sys
import textwrap
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

_BREAK = "\ue000"
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*`"}  # these would join the command or letter before them
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "±": r"$\pm$"}
)
PIPE_WIDTH = 120  # of tables, where there is no terminal
PAGE_WIDTH = 112  # characters, which fill an article's page at three quarters of footnote size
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
    caption: str | None = None  # which takes the title's place, and moves the notes below the table
    label: str | None = None

    def transposed(self) -> "PrintedTable":
        """Swap rows and columns. The last column, which names the rows, becomes the header."""
        columns = [list(column) for column in zip(self.header, *self.rows, strict=True)]
        header = ["", *columns[-1][1:]]
        align = "l" + "r" * len(self.rows)
        bold = {(j, i + 1) for i, j in self.bold}
        return replace(self, header=header, rows=columns[:-1], align=align, bold=bold)

    def names_first(self) -> "PrintedTable":
        """Move the last column to the front, where print has it."""
        header, *rows = ([row[-1], *row[:-1]] for row in (self.header, *self.rows))
        bold = {(i, j + 1) for i, j in self.bold}
        return replace(self, header=header, rows=rows, align=self.align[-1] + self.align[:-1], bold=bold)

    def fitted(self, width: int) -> list["PrintedTable"]:
        """Cut the table into blocks of this width. Text wraps, and is repeated beside each block of figures."""
        widths = [max(map(_width, column)) for column in zip(self.header, *self.rows, strict=True)]
        if sum(widths) + 2 * len(widths) - 2 <= width:
            return [self]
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
        """Wrap and keep these columns. A cell's further lines become rows, and a heading's are joined by `_BREAK`."""
        rows: list[list[str]] = []
        bold = set()
        for i, row in enumerate(self.rows):
            bold |= {(len(rows), k) for k, j in enumerate(columns) if (i, j) in self.bold}
            cells = [_wrap(row[j], widths[j]) for j in columns]
            rows += map(list, itertools.zip_longest(*cells, fillvalue=""))
        header = [_BREAK.join(_wrap(self.header[j], widths[j])) for j in columns]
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
            return [one_line(text) for text in texts]
        return [line for text in texts for line in _wrap(text, columns)]

    blocks = []
    for table in tables:
        parts = table.fitted(columns) if table.rows else []
        body: list[str] = []
        for i, part in enumerate(parts):
            if i > 0:
                body.append("")
            body += _padded(part, one_line, "  ")
        blocks.append([*prose(table.caption or table.title), *body, *prose(*table.notes)])
    blocks.append(prose(*notes))
    paragraphs = ["\n".join(line.rstrip() for line in block) for block in blocks if block]
    return "\n\n".join(paragraphs)


def as_markdown(tables: Sequence[PrintedTable], notes: Sequence[str]) -> str:
    blocks = []
    for table in tables:
        header, *rows = _padded(table, _markdown, " | ", "**{}**")
        rule = " | ".join({"l": ":--", "r": "--:"}[side] for side in table.align)
        title = _markdown(table.caption or table.title).strip()
        blocks += [f"**{title}**", "\n".join(f"| {r} |" for r in (header, rule, *rows))]
        blocks += map(_markdown, table.notes)
    return "\n\n".join([*blocks, *map(_markdown, notes)])


def as_html(tables: Sequence[PrintedTable], notes: Sequence[str]) -> str:
    """Write tables for a notebook, whose MathJax must leave dollars alone."""
    parts = []
    for table in tables:
        parts += [f"<p><b>{html.escape(table.title)}</b></p>", "<table>"]
        for i, row in enumerate([table.header, *table.rows], -1):
            tag = "td" if i >= 0 else "th"
            cells = []
            for j, (side, cell) in enumerate(zip(table.align, row, strict=True)):
                style = {"l": "left", "r": "right"}[side]
                if (i, j) in table.bold:
                    style += "; font-weight: bold"
                cells.append(f'<{tag} style="text-align: {style}">{html.escape(cell)}</{tag}>')
            parts.append(f"<tr>{''.join(cells)}</tr>")
        parts += ["</table>", f"<p>{html.escape(' '.join(table.notes))}</p>"]
    parts += (f"<p>{html.escape(note)}</p>" for note in notes)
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
            if not first:
                caption = f"{title} (Continued.)"
            elif table.caption:
                caption = title
            else:
                caption = f"{title} {below}".strip()
            placement = "[p]" if len(pages) > 1 else ""
            lines = [r"\begin{table}" + placement, r"\centering", f"\\caption{{{caption}}}"]
            if table.label and first:
                lines.append(f"\\label{{{table.label}}}")
            lines += [r"\smallskip\footnotesize\setlength{\tabcolsep}{4pt}", *page]
            if table.caption and below and last:
                lines.append(f"\\parbox{{\\linewidth}}{{\\raggedright {below}}}")
            lines.append(r"\end{table}")
            if len(floats) % 12 == 11:
                lines.append(r"\clearpage")
            floats.append("\n".join(lines))
    comments = "\n".join(f"% {_latex(note)}" for note in notes)
    return "\n\n".join([*floats, comments]).rstrip()


def _latex_pages(table: PrintedTable) -> list[list[str]]:
    """The lines of the table's tabulars, page by page."""
    pages: list[list[str]] = [[]]
    used = 0
    for part in table.fitted(PAGE_WIDTH):
        lines = [f"  {line} \\\\" for line in _padded(part, _latex, " & ", "\\textbf{{{}}}")]
        header_lines = len(lines) - len(part.rows)
        header = lines[:header_lines]
        rows = lines[header_lines:]
        for start in range(0, len(rows) or 1, PAGE_LINES):
            body = rows[start : start + PAGE_LINES]
            if used and used + len(body) > PAGE_LINES:
                pages.append([])
                used = 0
            pages[-1] += [r"\sbox0{%", f"\\begin{{tabular}}{{{part.align}}}", r"\toprule", *header, r"\midrule"]
            pages[-1] += [*body, r"\bottomrule", r"\end{tabular}}", _FIT + r"\par\medskip"]
            used += len(body) + len(header) + 2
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


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", one_line(text))


def _latex(text: str) -> str:
    escaped = one_line(text).translate(_LATEX)
    with_minus_signs = re.sub(r"(?<![\w-])-(?=\d+\.\d)", "$-$", escaped)
    return with_minus_signs.replace("--", "-{}-")


def _wrap(text: str, width: int) -> list[str]:
    text = one_line(text)
    if _width(text) <= width:
        return [text]
    if _width(text) != len(text):  # some characters take two columns
        width //= 2
    return textwrap.wrap(text, max(1, width), break_on_hyphens=False) or [""]


def _padded(table: PrintedTable, escape: Callable[[str], str], gap: str, bold: str = "{}") -> list[str]:
    header = itertools.zip_longest(*(name.split(_BREAK)[::-1] for name in table.header), fillvalue="")
    rows = [list(map(escape, row)) for row in header][::-1]
    for i, row in enumerate(table.rows):
        rows.append([(bold if (i, j) in table.bold else "{}").format(escape(cell)) for j, cell in enumerate(row)])
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]

    def pad(cell: str, side: str, width: int) -> str:
        room = " " * (width - _width(cell))
        return cell + room if side == "l" else room + cell

    return [gap.join(map(pad, row, table.align, widths)) for row in rows]


def _width(text: str) -> int:
    return len(text) + sum(unicodedata.east_asian_width(character) in "WF" for character in text)

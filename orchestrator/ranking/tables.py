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
        """For a table whose last column names the rows: those names become the header."""
        columns = [list(column) for column in zip(self.header, *self.rows, strict=True)]
        header = ["", *columns[-1][1:]]
        align = "l" + "r" * len(self.rows)
        bold = {(j, i + 1) for i, j in self.bold}
        return replace(self, header=header, rows=columns[:-1], align=align, bold=bold)

    def names_first(self) -> "PrintedTable":
        """The last column as the first, where print has it."""
        header, *rows = ([row[-1], *row[:-1]] for row in (self.header, *self.rows))
        bold = {(i, j + 1) for i, j in self.bold}
        return replace(self, header=header, rows=rows, align=self.align[-1] + self.align[:-1], bold=bold)

    def fitted(self, width: int) -> list["PrintedTable"]:
        """Blocks no wider than this. Text wraps, and figures that have no room move to a block that repeats it."""
        widths = [max(map(_width, column)) for column in zip(self.header, *self.rows, strict=True)]
        if sum(widths) + 2 * len(widths) - 2 <= width:
            return [self]
        texts, figures = ([j for j, side in enumerate(self.align) if side == wanted] for wanted in "lr")
        for j in figures:  # only the heading wraps
            widths[j] = max(
                [min(max(map(_width, self.header[j].split() or [""])), 24), *(_width(r[j]) for r in self.rows)]
            )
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
        """Only these columns. A cell's further lines become rows, and those of a heading are kept apart by `_BREAK`."""
        rows: list[list[str]] = []
        bold = set()
        for i, row in enumerate(self.rows):
            bold |= {(len(rows), k) for k, j in enumerate(columns) if (i, j) in self.bold}
            rows += map(list, itertools.zip_longest(*(_wrap(row[j], widths[j]) for j in columns), fillvalue=""))
        header = [_BREAK.join(_wrap(self.header[j], widths[j])) for j in columns]
        return replace(self, header=header, rows=rows, align="".join(self.align[j] for j in columns), bold=bold)


def one_line(text: str) -> str:
    """Without line breaks or a terminal's control codes."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)


def as_text(tables: Sequence[PrintedTable], notes: Sequence[str]) -> str:
    """Tables fit the terminal. Prose is wrapped only there, so that in a pipe a sentence is a line."""
    columns = shutil.get_terminal_size((PIPE_WIDTH, 0)).columns
    wraps = bool(sys.stdout) and sys.stdout.isatty()

    def prose(*texts: str) -> list[str]:
        return [line for text in texts for line in (_wrap(text, columns) if wraps else [one_line(text)])]

    blocks = []
    for table in tables:
        parts = table.fitted(columns) if table.rows else []
        body = [line for part in parts for line in ("", *_padded(part, one_line, "  "))][1:]
        blocks.append([*prose(table.caption or table.title), *body, *prose(*table.notes)])
    return "\n\n".join("\n".join(line.rstrip() for line in block) for block in [*blocks, prose(*notes)] if block)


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
    """For a notebook, whose MathJax must leave dollars alone."""
    parts = []
    for table in tables:
        parts += [f"<p><b>{html.escape(table.title)}</b></p>", "<table>"]
        for i, row in enumerate([table.header, *table.rows], -1):
            tag = "td" if i >= 0 else "th"
            styles = [{"l": "left", "r": "right"}[side] for side in table.align]
            styles = [style + "; font-weight: bold" * ((i, j) in table.bold) for j, style in enumerate(styles)]
            cells = (
                f'<{tag} style="text-align: {s}">{html.escape(c)}</{tag}>' for s, c in zip(styles, row, strict=True)
            )
            parts.append(f"<tr>{''.join(cells)}</tr>")
        parts += ["</table>", f"<p>{html.escape(' '.join(table.notes))}</p>"]
    parts += (f"<p>{html.escape(note)}</p>" for note in notes)
    return "\n".join(['<div class="tex2jax_ignore mathjax_ignore">', *parts, "</div>"])


def as_latex(tables: Sequence[PrintedTable], notes: Sequence[str]) -> str:
    """Needs booktabs and graphicx. Wide tables are cut into blocks, and long ones into pages. Notes become comments."""
    floats: list[str] = []
    for table in tables:
        pages = [list[str]()]
        used = 0
        for part in table.fitted(PAGE_WIDTH):
            lines = [f"  {line} \\\\" for line in _padded(part, _latex, " & ", "\\textbf{{{}}}")]
            header = lines[: len(lines) - len(part.rows)]
            rows = lines[len(lines) - len(part.rows) :]
            for start in range(0, len(rows) or 1, PAGE_LINES):
                body = rows[start : start + PAGE_LINES]
                if used and used + len(body) > PAGE_LINES:
                    pages = [*pages, []]
                    used = 0
                pages[-1] += [r"\sbox0{%", f"\\begin{{tabular}}{{{part.align}}}", r"\toprule", *header, r"\midrule"]
                pages[-1] += [*body, r"\bottomrule", r"\end{tabular}}", _FIT + r"\par\medskip"]
                used += len(body) + len(header) + 2
        title = _latex(table.caption or f"{table.title}.")
        below = " ".join(map(_latex, table.notes))
        for page in pages:
            first = page is pages[0]
            last = page is pages[-1]
            caption = (
                f"{title} {below}".strip() if first and not table.caption else title + " (Continued.)" * (not first)
            )
            lines = [r"\begin{table}" + "[p]" * (len(pages) > 1), r"\centering", f"\\caption{{{caption}}}"]
            lines += [f"\\label{{{table.label}}}"] * bool(table.label and first)
            lines += [r"\smallskip\footnotesize\setlength{\tabcolsep}{4pt}", *page]
            lines += [f"\\parbox{{\\linewidth}}{{\\raggedright {below}}}"] * bool(table.caption and below and last)
            floats.append("\n".join([*lines, r"\end{table}", *[r"\clearpage"] * (len(floats) % 12 == 11)]))
    return "\n\n".join([*floats, "\n".join(f"% {_latex(note)}" for note in notes)]).rstrip()


def as_csv(frame: pd.DataFrame) -> str:
    texts = [name for name in frame if not pd.api.types.is_numeric_dtype(frame[name])]
    frame = frame.copy()
    frame[texts] = frame[texts].map(csv_text, na_action="ignore")
    return frame.rename(columns=csv_text).to_csv(index=False, lineterminator="\n").removesuffix("\n")


def csv_text(text: str) -> str:
    """With an apostrophe before what a spreadsheet would run as a formula. Numbers and a lone sign are safe."""
    formula = len(text) > 1 and text.lstrip(" ").startswith(tuple("=+-@\t\r")) and not _NUMBER.fullmatch(text)
    return f"'{text}" if formula else text


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", one_line(text))


def _latex(text: str) -> str:
    return re.sub(r"(?<![\w-])-(?=\d+\.\d)", "$-$", one_line(text).translate(_LATEX)).replace("--", "-{}-")


def _wrap(text: str, width: int) -> list[str]:
    text = one_line(text)
    if _width(text) <= width:
        return [text]
    return textwrap.wrap(text, max(1, width if _width(text) == len(text) else width // 2), break_on_hyphens=False) or [
        ""
    ]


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

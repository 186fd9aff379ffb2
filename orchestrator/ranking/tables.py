"""Tables as text, Markdown, LaTeX and CSV. Whatever a name holds, it stays text."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import pandas as pd

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*`"}  # these would join the command or letter before them
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "±": r"$\pm$"}
)
_FIT = r"\ifdim\wd0>\linewidth\ifdefined\resizebox\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi\usebox0"


@dataclass(frozen=True)
class PrintedTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    align: str  # "l" or "r" for each column
    notes: list[str] = field(default_factory=list)

    def transposed(self) -> "PrintedTable":
        """For a table whose last column names the rows: those names become the header."""
        columns = [list(column) for column in zip(self.header, *self.rows, strict=True)]
        return PrintedTable(self.title, ["", *columns[-1][1:]], columns[:-1], "l" + "r" * len(self.rows), self.notes)


def one_line(text: str) -> str:
    """Without line breaks or a terminal's control codes."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)


def as_text(tables: Sequence[PrintedTable], notes: Sequence[str]) -> str:
    blocks = [
        [table.title, *(_padded(table, one_line, "  ") if table.rows else []), *table.notes] for table in tables
    ] + [list(notes)]
    return "\n\n".join("\n".join(one_line(line).rstrip() for line in block) for block in blocks if block)


def as_markdown(tables: Sequence[PrintedTable], notes: Sequence[str]) -> str:
    blocks = []
    for table in tables:
        header, *rows = _padded(table, _markdown, " | ")
        rule = " | ".join({"l": ":--", "r": "--:"}[side] for side in table.align)
        blocks += [f"**{_markdown(table.title).strip()}**", "\n".join(f"| {r} |" for r in (header, rule, *rows))]
        blocks += map(_markdown, table.notes)
    return "\n\n".join([*blocks, *map(_markdown, notes)])


def as_latex(tables: Sequence[PrintedTable], notes: Sequence[str]) -> str:
    """Needs the booktabs package; with graphicx, a wide table shrinks to fit. The closing notes become comments."""
    blocks = []
    for table in tables:
        header, *rows = (f"  {line} \\\\" for line in _padded(table, _latex, " & "))
        caption = " ".join(map(_latex, [f"{table.title}.", *table.notes]))
        lines = [r"\begin{table}", r"\centering", f"\\caption{{{caption}}}", r"\sbox0{%"]
        lines += [f"\\begin{{tabular}}{{{table.align}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
        lines += [r"\end{tabular}}", _FIT, r"\end{table}"]
        blocks.append("\n".join(lines))
    return "\n\n".join([*blocks, "\n".join(f"% {_latex(note)}" for note in notes)]).rstrip()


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


def _padded(table: PrintedTable, escape: Callable[[str], str], gap: str) -> list[str]:
    rows = [list(map(escape, row)) for row in (table.header, *table.rows)]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]

    def pad(cell: str, side: str, width: int) -> str:
        room = " " * (width - _width(cell))
        return cell + room if side == "l" else room + cell

    return [gap.join(map(pad, row, table.align, widths)) for row in rows]


def _width(text: str) -> int:
    return len(text) + sum(unicodedata.east_asian_width(character) in "WF" for character in text)

"""Figures as files."""

import copy
import io
import math
import re

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text

from learners.params import Param
from orchestrator.ranking import maths

FORMATS = ("pdf", "png", "svg")
WIDTH = Param("width", float, None, "In inches.", choices=("column", "page"), low=2, high=50)
_INCHES = {"column": 3.4, "page": 7.0}
_POINTS = 7.5
_FORMULA = re.compile(r"(?<!\\)\$(.+?)\$")
SIDE_LABEL = "side label"  # the gid of a text beside a diagram, which in print wraps to leave that its room


def encoded(figure: Figure, format: str) -> bytes:
    content = io.BytesIO()
    # TrueType in PDF, which publishers ask for; and no dates or random ids, so that equal results give equal files.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "pdf.fonttype": 42}):
        undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(format)
        figure.savefig(content, format=format, dpi=300 if figure.get_figwidth() < 5 else 150, metadata=undated)
    return content.getvalue()


def for_print(original: Figure, width: float | str) -> Figure:
    """A copy of this width, with legible text, and without the headings, whose place a caption takes."""
    figure = copy.deepcopy(original)
    inches = _INCHES[width] if isinstance(width, str) else width
    scale = inches / figure.get_figwidth()
    figure.suptitle("").set_in_layout(False)
    for axes in figure.axes:
        if axes.title.get_gid() == "subtitle":
            axes.set_title("")
        axes.tick_params(labelsize=_POINTS - 0.5)
    for text in figure.findobj(Text):
        text.set_fontsize(min(_POINTS, float(text.get_fontsize())))
    for line in figure.findobj(Line2D):
        line.set_markersize(line.get_markersize() * min(1, max(scale, 0.7)))
    height = figure.get_figheight() * max(scale, 0.6)
    for axes in figure.axes:
        height = max(height, _wrap_side_labels(axes, inches))
    for legend in list(figure.legends):
        labels = [text.get_text() for text in legend.get_texts()]
        room = int(inches * 17)
        most_columns = max(1, min(7, room // (6 + max(len(maths.as_text(_source(label))) for label in labels))))
        rows = math.ceil(len(labels) / most_columns)
        columns = math.ceil(len(labels) / rows)
        labels = [_rewrapped(label, room - 6) for label in labels]
        figure.legends.remove(legend)
        figure.legend(
            filter(None, legend.legend_handles),
            labels,
            loc="outside lower center",
            ncols=columns,
            frameon=False,
            fontsize=_POINTS - 0.5,
        )
        height += 0.06 * (len(labels) / columns + "".join(labels).count("\n"))
    figure.set_size_inches(inches, height)
    return figure


def _source(label: str) -> str:
    """A label on one line, with its formulas as names have them."""
    return _FORMULA.sub(r"\\(\1\\)", label.replace("\n", " "))


def _rewrapped(label: str, width: int, **options: bool) -> str:
    lines = maths.wrap(_source(label), width, **options)
    return maths.written("\n".join(lines), str, lambda formula: f"${formula.tex}$")


def _wrap_side_labels(axes: Axes, inches: float) -> float:
    """Wrap them to about a fifth of the width, and return the height in inches that they then need."""
    labels = [text for text in axes.texts if text.get_gid() == SIDE_LABEL]
    if not labels:
        return 0
    for label in labels:
        label.set_text(_rewrapped(label.get_text(), int(inches * 4), break_long_words=False))
    lines = max(label.get_text().count("\n") + 1 for label in labels)
    levels = sorted({label.get_position()[1] for label in labels})
    step = levels[1] - levels[0] if len(levels) > 1 else 1
    bottom, top = axes.get_ylim()
    return abs(top - bottom) / step * (0.125 * lines + 0.04) + 0.1

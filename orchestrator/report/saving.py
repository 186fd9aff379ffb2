"""Figures as files."""

import copy
import io
import math
import textwrap

import matplotlib
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text

from learners.params import Param

FORMATS = ("pdf", "png", "svg")
WIDTH = Param("width", float, None, "In inches.", choices=("column", "page"), low=2, high=50)
_INCHES = {"column": 3.4, "page": 7.0}
_POINTS = 7.5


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
    for legend in list(figure.legends):
        labels = [text.get_text() for text in legend.get_texts()]
        room = int(inches * 17)
        most_columns = max(1, min(7, room // (6 + max(map(len, labels)))))
        rows = math.ceil(len(labels) / most_columns)
        columns = math.ceil(len(labels) / rows)
        labels = [textwrap.fill(label, room - 6) for label in labels]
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

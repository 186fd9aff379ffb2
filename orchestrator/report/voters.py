"""The plot of a committee's weights."""

import numpy as np
from matplotlib.figure import Figure

from learners.errors import InputError
from orchestrator.ranking.selection import Selection
from orchestrator.ranking.study import over_seeds
from orchestrator.report import style
from orchestrator.report.timeline import Timeline

VOTERS = "trace_voters_"


def committee(selection: Selection) -> Figure:
    stream = selection.stream
    settings = selection.settings
    config = next((config for config in selection.order if settings.dicts[config]["learner"] == "committee"), None)
    names = [name for name in map(str, stream.study.results.data_vars) if name.startswith(VOTERS)]
    if config is None or not names:
        raise InputError(f"No committee has a score on {stream.name!r}, so there is nothing to draw.")
    series = {name: over_seeds(stream.array(name, "config", "period", "seed")[config]) for name in names}
    names = [name for name in names if not np.isnan(series[name]).all()]
    names.sort(key=lambda name: -np.nanmean(series[name]))
    weights = np.array([series[name] for name in names])
    edges = stream.period_edges()
    known = ~np.isnan(weights[0])
    weights = weights[:, known]
    timeline = Timeline(stream)
    edges = timeline.at(np.append(edges[0, known], edges.max()))
    figure, (axes,) = style.figure(
        f"{stream.title}: whom the committee believed",
        f"{stream.study.label(config)}. The summed weight of each family of voters; a dot marks the leader.",
        1.6 + 0.2 * len(names),
    )
    reach = np.abs(weights).max()
    mesh = axes.pcolormesh(edges, np.arange(len(names) + 1) - 0.5, weights, cmap="RdBu", vmin=-reach, vmax=reach)
    mesh.set_rasterized(True)
    middles = (edges[1:] + edges[:-1]) / 2
    axes.plot(middles, weights.argmax(0), "o", color="white", markeredgecolor="black", markersize=3)
    axes.set_yticks(range(len(names)), [name.removeprefix(VOTERS).replace("_", "-") for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    timeline.label(axes)
    axes.grid(False)
    figure.colorbar(mesh, label="weight")
    return figure

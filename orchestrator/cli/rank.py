"""`streamsweep rank`."""

from pathlib import Path
from typing import Annotated

import typer


def rank(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder, or a results.nc file.")],
    metric: Annotated[str, typer.Option(help="The metric to rank by.")] = "accuracy",
    top: Annotated[int, typer.Option(help="How many settings to show for each stream.")] = 10,
) -> None:
    """Print the best settings of a run, beside the baselines."""
    from orchestrator.results import ranking

    print(ranking.rank(folder, metric, top))

from pathlib import Path

import pytest

from orchestrator.runs.planning.sweep import Sweep
from streamsweep import rank
from tests.analysis.conftest import quick

GRIDS = Path(__file__).parents[2] / "grids"


@pytest.mark.parametrize(
    ("name", "settings"),
    [("table2", 9), ("table2-defaults", 3), ("figure5", 16), ("table5", 32), ("table6", 32), ("table7", 32)],
)
def test_the_sweep_files_are_valid(name, settings):
    assert len(Sweep.read(GRIDS / f"paper-{name}.toml").grid) == settings


@pytest.mark.slow
def test_table_2_on_rbf1(data):
    sweep = Sweep.read(GRIDS / "paper-table2.toml", {"RBF1": data / "moa/RBF1.arff.gz"})
    scores = (
        100 * rank(quick({"RBF1": sweep.streams["RBF1"]}, sweep.grid), by="learner", select="hindsight").across.RBF1
    )
    assert scores[["ht", "sgd", "knn", "ht-knn"]].tolist() == pytest.approx([75.0, 54.5, 92.0, 92.6], abs=0.06)

import pytest

from orchestrator.evaluation.loop import Evaluation


@pytest.fixture
def first_rows(monkeypatch):
    """The row at which each bank's first chunk starts."""
    rows, step = {}, Evaluation.step
    monkeypatch.setattr(Evaluation, "step", lambda one, until: (rows.setdefault(one, one.row), step(one, until)))
    return rows

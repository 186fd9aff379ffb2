"""Probabilities are scored on the device, to the same bits as on the CPU."""

import numpy as np
import pytest
from scipy.special import expit

from learners import probabilities as links
from learners.decision import choose
from learners.gpu import to_device, to_host
from orchestrator.evaluation.schedule import Schedule
from orchestrator.evaluation.scoring.probabilities import lanes
from orchestrator.evaluation.scoring.probabilities.tally import ProbabilityTally
from streamsweep import Grid, Stream
from tests.gpu.test_runs import here
from tests.support import tally_probabilities


def awkward_probabilities(rows, classes):
    """For settings whose scores are spread out, crowd at the ends, tie, or are absent."""
    random = np.random.default_rng(0)
    truth = random.choice(classes, rows, p=np.arange(1, classes + 1) ** 3 / (np.arange(1, classes + 1) ** 3).sum())
    z = random.normal(size=(rows, classes)) + 2 * (truth[:, None] == np.arange(classes))
    weights = expit(np.stack([z, 60 * z, z.round(1), z * np.nan], axis=2)) + 1e-300
    return weights / weights.sum(axis=1, keepdims=True), np.where(random.random(rows) < 0.9, truth, -1).astype(np.int32)


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "periods", "classes"), [(4000, 10, 2), (7000, 2, 2), (2500, 1, 3), (9, 5, 3)])
def test_every_figure_is_the_cpus_and_the_state_moves_between_devices(any_gpu, rows, periods, classes):
    shares, truth = awkward_probabilities(rows, classes)

    def figures(*devices):
        state = None
        for device, part in zip(devices, np.array_split(np.arange(rows), len(devices)), strict=True):
            scores = ProbabilityTally(4, classes, Schedule(rows, 0, periods=periods), device)
            if state:
                scores.set_state({}, state)
            tally_probabilities(scores, to_device(shares[part]) if device == "gpu" else shares[part], truth[part], part)
            state = scores.get_state()
        so_far = scores.arrays()
        scores.reach(rows)
        return so_far, scores.arrays(), scores.by_period, scores.get_state()

    np.testing.assert_equal(figures("gpu", "cpu", "gpu"), figures("cpu"))


@pytest.mark.parametrize("link", [links.VOTES, links.MARGIN, links.SIGMOID, links.SOFT_CLIP])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_each_link_gives_the_cpus_probabilities(any_gpu, link, dtype):
    classes = 2 if link == links.MARGIN else 3
    scores = np.random.default_rng(0).normal(size=(40, classes, 6)) * [1, 1e-14, 30, 1e3, 0, np.inf]
    scores[::7, 1] = np.nan
    scores, predictions = scores.astype(dtype), np.empty((40, 6), np.int32)
    choose(scores, predictions)
    found = to_host(links.from_device_scores(link, to_device(scores), to_device(predictions)))
    expected = links.from_scores(link, scores, predictions, np.empty(scores.shape))
    np.testing.assert_allclose(found, expected, rtol=1e-14 * (link == links.SOFT_CLIP))  # whose log1p is a library's


def test_a_gpu_bank_leaves_the_host_no_probability_to_sort(pretend_gpu, monkeypatch):
    monkeypatch.setattr("orchestrator.runs.execution.execute.self_check", lambda banks: "")
    sorted_here, score_run = [], lanes.Lanes.score_run
    monkeypatch.setattr(
        lanes.Lanes, "score_run", lambda one, *rows: sorted_here.append(one.count) or score_run(one, *rows)
    )
    stream, grid = Stream.generate("sea", rows=300), Grid("rpl", neurons=[5, 9, 20], learning_rate=0.01)
    found = here(stream, grid, probabilities=True, periods=3)
    assert set(sorted_here) == {1}  # the baselines
    np.testing.assert_allclose(found.auc, here(stream, grid, probabilities=True, device="cpu").auc, atol=1e-4)

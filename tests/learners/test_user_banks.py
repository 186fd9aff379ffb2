"""A user's Bank, which gives its answers by `advance`, or with probabilities by `forecasts`."""

import pickle

import numpy as np
import pytest

import streamsweep
from streamsweep import Bank, Forecast, Grid, InputError, Model, Stream, check_learner, predictions
from tests.learners.test_plugins import quick

SEA = Stream.generate("sea", rows=300, delay=3)


class Counting(Bank):
    """The majority baseline, with the classes' counts as its probabilities."""

    params = {"fault": "none"}  # noqa: RUF012

    def __init__(self, settings, schema, seed):
        super().__init__(settings, schema, seed)
        self.counts = np.zeros(len(schema.classes))

    def forecasts(self, chunk, probabilities=False):
        fault = self.settings[0]["fault"]
        for t in range(len(chunk) - (fault == "short")):
            weights = np.tile(self.counts[None, :, None], len(self.settings)) - (fault == "negative")
            yield Forecast(slice(t, t + 1), weights.argmax(axis=1), weights[0] if fault == "shape" else weights)
            if chunk.labelled[t]:
                self.counts[chunk.y[t]] += 1

    def get_state(self):
        return [{"counts": self.counts.copy()} for _ in self.settings]

    def set_state(self, states):
        self.counts = states[0]["counts"].copy()


def test_its_probabilities_are_scored_in_a_run_and_given_by_a_model():
    check_learner(Counting)
    results = quick(SEA, Grid(Counting), probabilities=True)
    for metric in "accuracy", "auc", "log_loss", "brier":
        assert results[metric].item() == pytest.approx(results[f"majority_{metric}"].item())
    assert predictions(results).p_1.between(0, 1).all()
    model = Model(Counting).partial_fit(np.zeros((4, 1)), ["a", "b", "b", "b"])
    assert model.predict_proba([[0]]).tolist() == [[0.25, 0.75]]


@pytest.mark.parametrize(
    ("fault", "cause"), [("short", "must answer all events"), ("negative", "negative"), ("shape", "not the shape")]
)
def test_unsound_forecasts_fail_the_cell_with_their_cause(fault, cause):
    results = quick(SEA, Grid(Counting, fault=fault), probabilities=True)
    assert results.status.item() == "failed"
    assert cause in results.error.item()


def test_a_bank_needs_one_of_the_two():
    mute = type("Mute", (Counting,), {"forecasts": Bank.forecasts})
    with pytest.raises(InputError, match="lacks advance"):
        Grid(mute)


@pytest.mark.parametrize("name", [name for name in streamsweep.__all__ if name[0].isupper()])
def test_public_classes_are_known_by_their_public_names(name):
    public = getattr(streamsweep, name)
    assert public.__module__ == "streamsweep"
    assert pickle.loads(pickle.dumps(public)) is public

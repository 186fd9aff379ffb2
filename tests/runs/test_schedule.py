import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.evaluation.schedule import Schedule


def listing(schedule, y, size):
    x = np.arange(len(y), dtype=float)[:, None]
    found = []
    for start in range(0, len(y), size):
        chunk, rows = schedule.events(x, np.array(y, np.int32), start, min(start + size, len(y)))
        assert (chunk.x[:, 0] == rows).all()
        found += zip(rows.tolist(), chunk.y.tolist(), chunk.new.tolist(), chunk.asked.tolist(), strict=True)
    return found


@given(
    st.lists(st.integers(-1, 2), min_size=1, max_size=40),
    st.sampled_from([0.3, 1]),
    st.sampled_from([0, 1, 3, 50]),
    st.sampled_from([0, 0.25]),
    st.integers(1, 15),
)
def test_events_follow_the_protocol_for_any_chunk_size(y, labelled, delay, holdout, size):
    learned = len(y) - round(len(y) * holdout)
    shown = np.random.default_rng((7, 1)).random(len(y)) < labelled
    labels = [label if shown[t] and t < learned else -1 for t, label in enumerate(y)]
    expected = []
    for t in range(len(y)):
        expected.append((t, -1 if delay else labels[t], t < learned, True))
        if delay and t >= delay and labels[t - delay] >= 0:
            expected.append((t - delay, labels[t - delay], False, False))
    assert listing(Schedule(len(y), 7, labelled, delay, holdout), y, size) == expected


def test_smaller_shares_of_labels_nest_in_larger_ones():
    few, many = (
        {t for t, label, *_ in listing(Schedule(2000, 0, s), [1] * 2000, 300) if label > 0} for s in (0.1, 0.5)
    )
    assert few < many
    assert abs(len(few) - 200) < 45

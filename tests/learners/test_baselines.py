import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.support import build, drive, events, mixed_rows, setting


@given(st.lists(st.integers(-1, 3), min_size=1, max_size=60), st.integers(1, 20))
def test_baselines_equal_their_definitions(labels, size):
    x, _, schema = mixed_rows(len(labels), classes=4)
    chunk = events(x, np.array(labels, np.int32))
    seen = [[label for label in labels[:t] if label >= 0] for t in range(len(labels))]
    latest = [before[-1] if before else 0 for before in seen]
    commonest = [max(range(4), key=before.count) for before in seen]
    assert drive(build([setting("no-change")], schema), chunk, size)[:, 0].tolist() == latest
    assert drive(build([setting("majority")], schema), chunk, size)[:, 0].tolist() == commonest

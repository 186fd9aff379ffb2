"""A setting's state, which either kind of device can read.

It holds `weights` and `velocities`, or else `resting_weights`, as of the last full block. `steps` holds those of the
setting's lag and of the open block, and `recent` the z of at least as many rows; both have the oldest first.
"""

from functools import lru_cache

import numpy as np

from learners.bank import State
from learners.params import Setting

B = 24  # labelled rows in a block
BLOCKS = 8  # of recent rows: the open block, and those of the longest lag
KEEPS_V = BLOCKS  # in place of a lag, for a setting that keeps W and V


@lru_cache(2**16)
def lag_of(momentum: float, neurons: int) -> int:
    """The blocks after which a step has faded away; or KEEPS_V, where recalling that many would not pay."""
    lags = range(1, min(BLOCKS, (neurons + 1) // B + 1))
    faded = (lag for lag in lags if min(momentum, 1) ** (B * lag) <= np.finfo(np.float32).eps)
    return next(faded, KEEPS_V) if momentum else 0


def weights_and_velocities(state: State, momentum: float) -> tuple[np.ndarray, np.ndarray]:
    """W and V, units by inputs, with the open block applied."""
    resting = "resting_weights" in state
    weights = state["resting_weights" if resting else "weights"].astype(float)
    steps = state["steps"].astype(float)
    z = state["recent"][: weights.shape[1], state["recent"].shape[1] - steps.shape[1] :].T
    with np.errstate(all="ignore"):  # a diverged setting stays diverged
        powers = momentum ** np.arange(len(z) + 1.0)
        velocities = (steps * powers[-2::-1]) @ z
        if resting:
            past = len(z) - len(z) % B
            return weights + (steps[:, past:] @ z[past:] - momentum * velocities) / (1 - momentum), velocities
        sums = powers.cumsum()
        weights += (sums[-1] - 1) * state["velocities"] + (steps * sums[-2::-1]) @ z
        return weights, velocities + powers[-1] * state["velocities"]


def as_if_alone(state: State, setting: Setting) -> State:
    """A setting's state without what it shares with the wider settings of its bank."""
    neurons = setting["neurons"]
    return state | {"recent": state["recent"][: neurons + 1], "layer_means": state["layer_means"][:neurons]}

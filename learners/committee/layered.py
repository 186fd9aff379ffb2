"""The layered blend. The package's docstring has the formulas.

Three softmaxes and two mixtures combine the votes, and the steady mixture first calibrates each voter. A further
softmax pools the first four of those, and a last mixture chooses between that and the two mixtures, which are better
where labels are few or a class is rare.
"""

import math
from typing import NamedTuple

import numpy as np

from learners.bank import State
from learners.committee.bank import Events
from learners.committee.softmax import CORRECTION_STEP, FIRST_WEIGHTS, adagrad_step, add_weighted, learn_weights
from learners.compiled.floats import exp, log
from learners.compiled.jit import inline, kernel, routine
from learners.params import Setting
from learners.probabilities import softmax

# A row's answers: those of the softmaxes, the quick and the steady mixture, and the pool.
SOFTMAXES = 3
QUICK, STEADY, POOLED, ANSWERS = range(SOFTMAXES, SOFTMAXES + 4)
SHARES, LOGS = range(2)  # the two forms of the votes

# For each softmax: its first weights for each form, of all voters together; its share of `step`; and its most `fade`.
_FIRST_WEIGHTS = ((FIRST_WEIGHTS, 0.0), (0.0, 1.0), (FIRST_WEIGHTS / 2, 0.5))
_STEPS = (1.0, 0.2, 0.4)
_FADES = (1.0, 1.0, 0.999)
_POOL_STEP = 0.02
_CALIBRATION_STEP = 0.1
_CALIBRATED_SHARES = 2.0  # the factor of a voter's probabilities in its calibration
# For each mixture: the power of its likelihoods, and the share of the weight that goes back to all at each label.
_MIXTURES = ((0.3, 1e-3), (0.1, 1e-5))
_FINAL = (0.6, 1e-5)
_VOTE_FLOOR = 0.002  # added to a voter's probability before its log is taken
_ANSWER_FLOOR = 1e-6  # and to an answer's
_LIKELIHOOD_FLOOR = 1e-4
_LEAST_SHARE = 1e-5  # of the final answer, that all classes have in equal parts
_LAG_ROWS = 33  # at this lag, the softmaxes learn 1 / sqrt(2) as fast


class _State(NamedTuple):
    weights: np.ndarray  # softmaxes, forms, values and squared gradients, voters
    corrections: np.ndarray  # softmaxes, voters, classes, 2
    calibrations: np.ndarray  # voters; the weights of their logs, shares and class; values and squared gradients
    mixtures: np.ndarray  # 2, voters
    pool: np.ndarray  # values and squared gradients, the answers that it pools
    final: np.ndarray


def initial_state(voters: int, classes: int) -> State:
    weights = np.ones((SOFTMAXES, 2, 2, voters))
    weights[:, :, 0] = np.array(_FIRST_WEIGHTS)[:, :, None] / voters
    corrections = np.ones((SOFTMAXES, voters, classes, 2))
    corrections[..., 0] = 0
    pool = np.ones((2, STEADY))
    pool[0] = 1 / STEADY
    calibrations = np.ones((voters, 3, 2))
    calibrations[:, 1:, 0] = 0
    mixtures = np.full((2, voters), 1 / voters)
    state = _State(weights, corrections, calibrations, mixtures, pool, np.full(3, 1 / 3))
    return state._asdict() | {"given": np.zeros((0, ANSWERS, classes))}


def advance(
    setting: Setting,
    state: State,
    votes: tuple[np.ndarray, ...],
    events: Events,
    scores: np.ndarray,
    history: np.ndarray,
) -> None:
    learned = _State(*(state[name] for name in _State._fields))
    voters, classes = votes[0].shape[1:]
    scratch = np.zeros((2, voters, classes)), np.zeros((ANSWERS + 1, classes))
    _run(votes, events, learned, (setting["step"], setting["fade"]), scratch, scores, history)


@routine
def _take_logs(probabilities: np.ndarray, floor: float, logs: np.ndarray) -> None:
    """Write each row's logs, less their mean."""
    for j in range(len(probabilities)):
        mean = 0.0
        for c in range(logs.shape[1]):
            logs[j, c] = log(probabilities[j, c] + floor)
            mean += logs[j, c] / logs.shape[1]
        for c in range(logs.shape[1]):
            logs[j, c] -= mean


@routine
def _softmax_of(state: _State, k: int, shares: np.ndarray, logs: np.ndarray, named: np.ndarray, p: np.ndarray) -> None:
    """Write the answer of softmax k."""
    p[:] = 0
    if _FIRST_WEIGHTS[k][SHARES]:
        add_weighted(shares, state.weights[k, SHARES, 0], p)
    if _FIRST_WEIGHTS[k][LOGS]:
        add_weighted(logs, state.weights[k, LOGS, 0], p)
    for j, c in enumerate(named):
        p[c] += state.corrections[k, j, c, 0]
    softmax(p)


@routine
def _pool_of(state: _State, given: np.ndarray, logs: np.ndarray, p: np.ndarray) -> None:
    """Write the pool's answer, and the logs that it is made of."""
    _take_logs(given[:STEADY], _ANSWER_FLOOR, logs)
    p[:] = 0
    add_weighted(logs[:STEADY], state.pool[0], p)
    softmax(p)


@routine
def _calibrate(weights: np.ndarray, shares: np.ndarray, logs: np.ndarray, named: np.ndarray, out: np.ndarray) -> None:
    """Write each voter's probabilities as its own softmax corrects them."""
    for j in range(len(named)):
        p = out[j]
        for c in range(len(p)):
            p[c] = weights[j, 0, 0] * logs[j, c] + weights[j, 1, 0] * _CALIBRATED_SHARES * shares[j, c]
        p[named[j]] += weights[j, 2, 0]
        softmax(p)


@routine
def _learn_calibrations(
    weights: np.ndarray, votes: tuple[np.ndarray, ...], calibrated: np.ndarray, y: int, step: float, fade: float
) -> None:
    shares, logs, named = votes
    for j in range(len(named)):
        of_logs = logs[j, y]
        of_shares = np.float64(shares[j, y])
        for c in range(logs.shape[1]):
            of_logs -= calibrated[j, c] * logs[j, c]
            of_shares -= calibrated[j, c] * shares[j, c]
        adagrad_step(weights[j, 0], of_logs, step, fade)
        adagrad_step(weights[j, 1], _CALIBRATED_SHARES * of_shares, step, fade)
        adagrad_step(weights[j, 2], (named[j] == y) - calibrated[j, named[j]], step, fade)


@inline
def _to_errors(p: np.ndarray, y: int) -> None:
    for c in range(len(p)):
        p[c] = (c == y) - p[c]


@inline
def _reweigh(weights: np.ndarray, likelihoods: np.ndarray, power: float, share: float) -> None:
    """Fixed share (Herbster and Warmuth, 1998): Bayes's rule, tempered, and then a little back to everyone."""
    total = 0.0
    for j in range(len(weights)):
        weights[j] *= exp(power * log(likelihoods[j] + _LIKELIHOOD_FLOOR))
        total += weights[j]
    for j in range(len(weights)):
        weights[j] = (1 - share) * weights[j] / total + share / len(weights)


@kernel
def _run(
    votes: tuple[np.ndarray, np.ndarray, np.ndarray],
    events: Events,
    state: _State,
    rates: tuple[float, float],
    scratch: tuple[np.ndarray, np.ndarray],
    scores: np.ndarray,
    history: np.ndarray,
) -> None:
    """Predict and learn each event. Late labels teach more slowly, since many are under way at once."""
    step, fade = rates
    logs = scratch[0][0]
    calibrated = scratch[0][1]
    answer_logs = scratch[1][:ANSWERS]
    p = scratch[1][ANSWERS]
    samples = 0
    for t, at in enumerate(events.origins):
        shares = votes[0][at]
        named = votes[1][at]
        given = votes[2][at]
        _take_logs(shares, _VOTE_FLOOR, logs)
        _calibrate(state.calibrations, shares, logs, named, calibrated)
        if events.asked[t]:
            for k in range(SOFTMAXES):
                _softmax_of(state, k, shares, logs, named, given[k])
            add_weighted(shares, state.mixtures[0], given[QUICK])
            add_weighted(calibrated, state.mixtures[1], given[STEADY])
            _pool_of(state, given, answer_logs, given[POOLED])
            scores[t] = _LEAST_SHARE / len(p)
            add_weighted(given[QUICK:], state.final, scores[t])
        if events.sampled[t]:
            for j in range(len(named)):
                history[samples, j] = state.weights[0, SHARES, 0, j]
            samples += 1
        if not events.labelled[t]:
            continue
        y = events.y[t]
        pace = 1 / math.sqrt(1 + events.lags[t] / _LAG_ROWS)
        for k in range(SOFTMAXES):
            if events.asked[t]:
                for c in range(len(p)):
                    p[c] = given[k, c]
            else:
                _softmax_of(state, k, shares, logs, named, p)
            _to_errors(p, y)
            own_step = pace * step * _STEPS[k]
            own_fade = min(fade, _FADES[k])
            if _FIRST_WEIGHTS[k][SHARES]:
                learn_weights(shares, state.weights[k, SHARES], p, own_step, own_fade)
            if _FIRST_WEIGHTS[k][LOGS]:
                learn_weights(logs, state.weights[k, LOGS], p, own_step, own_fade)
            for j, c in enumerate(named):
                adagrad_step(state.corrections[k, j, c], p[c], CORRECTION_STEP * own_step, own_fade)
        _pool_of(state, given, answer_logs, p)
        _to_errors(p, y)
        learn_weights(answer_logs[:STEADY], state.pool, p, pace * _POOL_STEP, fade)
        _reweigh(state.mixtures[0], shares[:, y], pace**2 * _MIXTURES[0][0], _MIXTURES[0][1])
        _reweigh(state.mixtures[1], calibrated[:, y], pace**2 * _MIXTURES[1][0], _MIXTURES[1][1])
        _learn_calibrations(state.calibrations, (shares, logs, named), calibrated, y, pace * _CALIBRATION_STEP, fade)
        _reweigh(state.final, given[QUICK:, y], _FINAL[0] / (1 + events.lags[t]), _FINAL[1])

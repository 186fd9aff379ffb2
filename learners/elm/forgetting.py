"""The forgetting parameter, for many settings at once. Equation numbers are those of the package's docstring."""

from collections.abc import Sequence

import numpy as np

from learners.bank import State
from learners.elm import SUPERVISED, UNSUPERVISED
from learners.params import Setting

WATCHED = 64  # neurons whose outputs the unsupervised factor reads
BLOCK = 50  # rows that it pools before each test
SMOOTHING = 0.95
CAP = 9


def _column(settings: Sequence[Setting], name: str, default: float = 0.0) -> np.ndarray:
    return np.array([setting.get(name, default) for setting in settings], float)


class ErrorTest:
    """The supervised factor: a cumulative test that the odds of an error have doubled."""

    def __init__(self, settings: Sequence[Setting]) -> None:
        self.threshold = _column(settings, "h_s")
        self.rate = _column(settings, "eta_s")
        self.state = np.zeros((6, len(settings)))
        self.errors, self.labels, self.evidence, self.burst, self.last_errors, self.last_labels = self.state
        self.burst[:] = 1

    def step(self, errors: np.ndarray, labels: int) -> tuple[np.ndarray, np.ndarray]:
        """Test a partition's errors. Returns the factor, and the literal one of the mode `drop`."""
        if labels == 0:
            return np.ones(len(errors)), np.ones(len(errors))
        usual = (self.errors + 1) / (self.labels + 2)
        surprise = (errors * np.log(2) - labels * np.log1p(usual)) / np.maximum(1, self.burst)
        evidence = np.maximum(0, self.evidence + surprise)  # (10)
        self.evidence[:] = np.minimum(evidence, self.threshold)  # (11)
        known = self.last_labels > 0
        before = np.maximum(self.last_labels, 1)
        change = errors / labels - self.last_errors / before
        pooled = (errors + self.last_errors + 1) / (labels + before + 2)
        jump = np.minimum(
            change**2 / (pooled * (1 - pooled) * (1 / labels + 1 / before)), CAP * np.maximum(1, self.burst)
        )
        self.burst[known] = (SMOOTHING * self.burst + (1 - SMOOTHING) * jump)[known]  # (12)
        self.last_errors[:] = errors
        self.last_labels[:] = labels
        return np.exp(-self.rate * (evidence - self.evidence)), 1 - known * np.maximum(0, change)

    def remember(self, errors: np.ndarray, labels: int, raw: np.ndarray) -> None:
        """Add a partition to the usual error rate, and fade that by the factor `raw`."""
        self.errors[:] = raw * (self.errors + errors)
        self.labels[:] = raw * (self.labels + labels)  # (17)


class InputTest:
    """The unsupervised factor: a cumulative test that the inputs have moved."""

    def __init__(self, settings: Sequence[Setting]) -> None:
        self.threshold = _column(settings, "h_u")
        self.rate = _column(settings, "eta_u")
        self.state = np.zeros((2 + WATCHED, len(settings)))
        self.evidence = self.state[0]
        self.weight = self.state[1]
        self.reference = self.state[2:]
        self.movement = np.zeros(3 + WATCHED)  # the same for all settings: a, b, blocks so far, and the last mean
        self.waiting = np.zeros((0, WATCHED))

    def step(self, outputs: np.ndarray) -> np.ndarray:
        """Pool the watched neurons' outputs, and test them once they fill a block. Returns the factor."""
        block = np.concatenate([self.waiting, outputs])
        self.waiting = block
        if len(block) < BLOCK:
            return np.ones(len(self.rate))
        self.waiting = block[:0]
        mean = block.mean(axis=0)
        (a, b, blocks) = self.movement[:3]
        factor = np.ones(len(self.rate))
        if blocks:
            noise = max(block.var(axis=0, ddof=1).sum() / len(block), a / b if b else 0, 1e-12)
            distance = np.square(mean[:, None] - self.reference).sum(axis=0)
            evidence = np.maximum(0, self.evidence + distance / (noise * (1 + 1 / self.weight)) - 2)  # (13)
            self.evidence[:] = np.minimum(evidence, self.threshold)  # (14)
            factor = np.exp(-self.rate * (evidence - self.evidence))
            a = SMOOTHING * a + min(np.square(mean - self.movement[3:]).sum() / 2, CAP * noise)
            b = SMOOTHING * b + 1
        self.weight[:] = factor * self.weight + 1  # (15)
        self.reference += (mean[:, None] - self.reference) / self.weight
        self.movement = np.concatenate([[a, b, blocks + 1], mean])
        return factor


class Forgetting:
    """Combines the two tests into each system's forgetting factor, rho."""

    def __init__(self, settings: Sequence[Setting]) -> None:
        modes = np.array([setting.get("forgetting", "none") for setting in settings])
        self.supervised = np.isin(modes, SUPERVISED)
        self.unsupervised = np.isin(modes, UNSUPERVISED)
        self.drop = modes == "drop"
        self.decay = _column(settings, "decay", 1.0)
        self.keep = _column(settings, "keep", 1.0)
        self.by_errors = ErrorTest(settings)
        self.by_inputs = InputTest(settings)
        self.alarmed = np.zeros(len(settings), bool)

    def step(self, errors: np.ndarray, labels: int, outputs: np.ndarray, memory: np.ndarray) -> dict[str, np.ndarray]:
        """Each system's rho, under "forgetting", and the other series. `memory` is the weight of the labels held."""
        tested, literal = self.by_errors.step(errors, labels)
        supervised = np.where(self.supervised, tested, np.where(self.drop, literal, np.nan))
        unsupervised = np.where(self.unsupervised, self.by_inputs.step(outputs) if len(outputs) else 1, np.nan)
        raw = np.nan_to_num(supervised, nan=1) * np.nan_to_num(unsupervised, nan=1)  # (16)
        self.by_errors.remember(errors, labels, raw)
        onset = (raw < 1) & ~self.alarmed
        self.alarmed = raw < 1
        return {
            "forgetting": np.maximum(self.decay * raw, self.keep / np.maximum(memory, self.keep)),  # (18)
            "forgetting_supervised": supervised,
            "forgetting_unsupervised": unsupervised,
            "alarms": np.where(self.supervised | self.unsupervised | self.drop, onset, np.nan),
        }

    def get_state(self) -> list[State]:
        shared = {"movement": self.by_inputs.movement.copy(), "pooled": self.by_inputs.waiting.copy()}
        states = []
        for i, alarmed in enumerate(self.alarmed):
            state = {"alarmed": np.array(alarmed)}
            if self.supervised[i] or self.drop[i]:
                state["error_test"] = self.by_errors.state[:, i].copy()
            if self.unsupervised[i]:
                state["input_test"] = self.by_inputs.state[:, i].copy()
                state |= shared
            states.append(state)
        return states

    def set_state(self, states: Sequence[State]) -> None:
        self.by_inputs.weight[:] = 1  # for the settings that do not use this test
        for i, state in enumerate(states):
            self.alarmed[i] = state["alarmed"]
            if "error_test" in state:
                self.by_errors.state[:, i] = state["error_test"]
            if "input_test" in state:
                self.by_inputs.state[:, i] = state["input_test"]
                self.by_inputs.movement = state["movement"].copy()
                self.by_inputs.waiting = state["pooled"].copy()

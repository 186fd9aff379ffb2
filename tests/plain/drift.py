"""The drift detectors, and the learner that starts afresh on their word."""

import math
from collections import Counter

import numpy as np

from tests.plain.moa import Adwin


class Ddm:
    """Gama, Medas, Castillo and Rodrigues (2004)."""

    def __init__(self, setting):
        self.setting = setting
        self.errors = []
        self.lowest = (math.inf, math.inf)

    def signal(self, error):
        self.errors.append(error)
        n = len(self.errors)
        if n < 29:
            return "normal"
        p = sum(self.errors) / n
        s = math.sqrt(p * (1 - p) / n)
        if p + s <= sum(self.lowest):
            self.lowest = (p, s)
        p0, s0 = self.lowest
        if n >= 30 and p + s > p0 + self.setting["drift_level"] * s0:
            return "drift"
        return "warning" if p + s > p0 + self.setting["warning_level"] * s0 else "normal"


class Eddm:
    """Baena-García and others (2006)."""

    def __init__(self, setting):
        self.n = 0
        self.error_times = [0]
        self.top = 0
        self.latest = "normal"

    def signal(self, error):
        self.n += 1
        if error:
            self.error_times.append(self.n)
            self.latest = self.judge(np.diff(self.error_times))
        return self.latest

    def judge(self, gaps):
        reach = gaps.mean() + 2 * gaps.std()
        if reach > self.top:
            if self.n >= 30:
                self.top = reach
            return "normal"
        if len(gaps) <= 30 or reach / self.top >= 0.95:
            return "normal"
        return "drift" if reach / self.top < 0.9 else "warning"


class PageHinkley:
    """Page (1954), with no running minimum, as in MOA."""

    def __init__(self, setting):
        self.threshold = setting["threshold"]
        self.errors = []
        self.excess = 0

    def signal(self, error):
        self.errors.append(error)
        n = len(self.errors)
        self.excess = 0.9999 * self.excess + error - sum(self.errors) / n - 0.005
        return "drift" if n >= 29 and self.excess > self.threshold else "normal"


class HddmA:
    """Frías-Blanco and others (2015), two-sided."""

    def __init__(self, setting):
        self.drift = setting["drift_confidence"]
        self.warning = setting["warning_confidence"]
        self.restart()

    def restart(self):
        self.errors = []
        self.low = self.high = 1  # the lengths at which the mean was surely lowest, and highest

    def mean(self, n):
        return sum(self.errors[:n]) / n

    def margin(self, n):
        return math.sqrt(math.log(1 / self.drift) / (2 * n))

    def is_clear(self, change, earlier, confidence):
        n = len(self.errors)
        return earlier < n and change >= math.sqrt((n - earlier) / (earlier * n) * math.log(2 / confidence) / 2)

    def signal(self, error):
        self.errors.append(error)
        n = len(self.errors)
        if self.mean(self.low) + self.margin(self.low) >= self.mean(n) + self.margin(n):
            self.low = n
        if self.mean(self.high) - self.margin(self.high) <= self.mean(n) - self.margin(n):
            self.high = n
        rise = self.mean(n) - self.mean(self.low)
        fall = self.mean(self.high) - self.mean(n)
        signal = "normal"
        if self.is_clear(rise, self.low, self.drift):
            signal = "drift"
        elif self.is_clear(rise, self.low, self.warning):
            signal = "warning"
        if self.is_clear(fall, self.high, self.drift):
            self.restart()
        return signal


class AdwinDetector:
    def __init__(self, setting):
        self.window = Adwin(setting["delta"])

    def signal(self, error):
        return "drift" if self.window.rises(error) else "normal"


DETECTORS = {"ddm": Ddm, "eddm": Eddm, "page-hinkley": PageHinkley, "hddm-a": HddmA, "adwin": AdwinDetector}


class DriftReset:
    """The wrapper of Gama and others (2004), around naive Bayes."""

    def __init__(self, setting, make):
        self.setting = setting
        self.make = make
        self.main = make()
        self.spare = make()
        self.detector = DETECTORS[setting["detector"]](setting)
        self.calm = False
        self.steps = Counter()
        self.resets = 0

    def votes(self, x):
        return self.main.votes(x)

    def learn(self, x, y, weight):
        signal = self.detector.signal(int(self.main.guess(x) != y))
        self.steps[signal] += 1
        if signal == "normal":
            self.calm = True
        elif signal == "warning":
            if self.calm:
                self.spare = self.make()
            self.calm = False
            self.spare.learn(x, y, weight)
        else:
            self.main = self.spare
            self.spare = self.make()
            self.detector = DETECTORS[self.setting["detector"]](self.setting)
            self.resets += 1
        self.main.learn(x, y, weight)

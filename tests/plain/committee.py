import numpy as np


def committee(shares, y, revealed, delay, step=0.15, fade=0.9999):
    """The formulas of the manual. `shares` is rows by voters by classes."""
    _, voters, classes = shares.shape
    named, everyone = shares.argmax(2), np.arange(voters)
    w, u = np.full(voters, 4 / voters), np.zeros((voters, classes))
    w_squares, u_squares, mistakes, own_mistakes = np.ones_like(w), np.ones_like(u), np.zeros(voters), 0.0
    blended, answers = [], []

    def blend(t):
        p = np.exp(w @ shares[t] + np.bincount(named[t], u[everyone, named[t]], classes))
        return p / p.sum()

    for t in range(len(y)):
        blended.append(blend(t).argmax())
        answers.append(named[t, mistakes.argmin()] if mistakes.min() + 1 < own_mistakes else blended[t])
        if (row := t - delay) >= 0 and revealed[row]:
            error, at = (np.arange(classes) == y[row]) - blend(row), (everyone, named[row])
            w_squares = fade * w_squares + (shares[row] @ error) ** 2
            w = w + step * (shares[row] @ error) / np.sqrt(w_squares + 0.01)
            u_squares[at] = fade * u_squares[at] + error[named[row]] ** 2
            u[at] += step / 5 * error[named[row]] / np.sqrt(u_squares[at] + 0.01)
            mistakes, own_mistakes = (
                fade * mistakes + (named[row] != y[row]),
                fade * own_mistakes + (blended[row] != y[row]),
            )
    return answers, blended


def centred_logs(probabilities, floor):
    logs = np.log(probabilities + floor)
    return logs - logs.mean(axis=-1, keepdims=True)


class Softmax:
    """Weights on some rows of votes, and corrections for the classes that they name."""

    def __init__(self, weights, voters, classes, step, fade):
        self.w, self.u, self.step, self.fade = np.array(weights), np.zeros((voters, classes)), step, fade
        self.w_squares, self.u_squares = np.ones_like(self.w), np.ones_like(self.u)

    def predict(self, votes, named):
        p = np.exp(self.w @ votes + np.bincount(named, self.u[np.arange(len(named)), named], votes.shape[1]))
        return p / p.sum()

    def learn(self, votes, named, label, pace):
        error, at = (np.arange(votes.shape[1]) == label) - self.predict(votes, named), (np.arange(len(named)), named)
        self.w_squares = self.fade * self.w_squares + (votes @ error) ** 2
        self.w = self.w + pace * self.step * (votes @ error) / np.sqrt(self.w_squares + 0.01)
        self.u_squares[at] = self.fade * self.u_squares[at] + error[named] ** 2
        self.u[at] += pace * self.step / 5 * error[named] / np.sqrt(self.u_squares[at] + 0.01)


class Calibration:
    """One voter's softmax over its logs, twice its probabilities, and its class."""

    def __init__(self, fade):
        self.w, self.squares, self.fade = np.array([1.0, 0, 0]), np.ones(3), fade

    def forms(self, shares):
        return np.array([centred_logs(shares, 0.002), 2 * shares, np.arange(len(shares)) == shares.argmax()])

    def predict(self, shares):
        p = np.exp(self.w @ self.forms(shares))
        return p / p.sum()

    def learn(self, shares, label, pace):
        gradient = self.forms(shares) @ ((np.arange(len(shares)) == label) - self.predict(shares))
        self.squares = self.fade * self.squares + gradient**2
        self.w = self.w + 0.1 * pace * gradient / np.sqrt(self.squares + 0.01)


def reweighed(weights, likelihoods, power, share):
    weights = weights * (likelihoods + 1e-4) ** power
    return (1 - share) * weights / weights.sum() + share / len(weights)


def layered(shares, y, revealed, delay, step=0.15, fade=0.9999):
    """The probabilities of the layered blend."""
    _, voters, classes = shares.shape
    named, nobody, logs, even = (
        shares.argmax(2),
        np.zeros(0, int),
        centred_logs(shares, 0.002),
        np.ones(voters) / voters,
    )
    forms = shares, logs, np.concatenate([shares, logs], axis=1)
    starts, steps, fades = (
        (4 * even, even, [*(2 * even), *(even / 2)]),
        (step, step / 5, 0.4 * step),
        (fade, fade, 0.999),
    )
    softmaxes = [Softmax(w, voters, classes, s, f) for w, s, f in zip(starts, steps, fades, strict=True)]
    pool, quick, steady, final = Softmax([0.25] * 4, 0, classes, 0.02, fade), even, even, np.ones(3) / 3
    pace, pooled, answers, found = 1 / np.sqrt(1 + delay / 33), [], [], []
    calibrations = [Calibration(fade) for _ in range(voters)]

    def calibrated(t):
        return np.array([one.predict(vote) for one, vote in zip(calibrations, shares[t], strict=True)])

    for t in range(len(y)):
        first = [one.predict(form[t], named[t]) for one, form in zip(softmaxes, forms, strict=True)]
        pooled.append(centred_logs(np.array([*first, quick @ shares[t]]), 1e-6))
        answers.append(np.array([quick @ shares[t], steady @ calibrated(t), pool.predict(pooled[t], nobody)]))
        found.append(final @ answers[t] + 1e-5 / classes)
        if (row := t - delay) >= 0 and revealed[row]:
            for one, form in zip(softmaxes, forms, strict=True):
                one.learn(form[row], named[row], y[row], pace)
            pool.learn(pooled[row], nobody, y[row], pace)
            quick = reweighed(quick, shares[row, :, y[row]], 0.3 * pace**2, 1e-3)
            steady = reweighed(steady, calibrated(row)[:, y[row]], 0.1 * pace**2, 1e-5)
            for one, vote in zip(calibrations, shares[row], strict=True):
                one.learn(vote, y[row], pace)
            final = reweighed(final, answers[row][:, y[row]], 0.6 / (1 + delay), 1e-5)
    return np.array(found) / (1 + 1e-5)

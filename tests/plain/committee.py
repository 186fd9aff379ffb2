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

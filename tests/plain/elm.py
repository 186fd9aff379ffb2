"""The ELM family, one setting and one partition at a time, straight from the equations in docs/reference.md."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import cdist
from scipy.special import expit

from tests.plain.features import one_hot


def scaled(x, new, scale, numeric=True):
    """For streams in which a number that is constant in the first rows stays so."""
    first = np.ma.masked_invalid(x[new][:100])
    mean, variance = first.mean(axis=0).filled(0), first.var(axis=0).filled(0)
    if scale == "shared":
        kinds = np.broadcast_to(numeric, variance.shape)
        variance = np.array([variance[kinds == kind].mean() for kind in kinds])
    spread = np.where(variance > 0, np.sqrt(variance), 1)
    x = np.where(np.isnan(x), mean, x)
    return x if scale == "none" else np.clip((x - mean) / spread, -8, 8)


def hidden(z, neurons, gain, seed):
    table = np.random.default_rng((seed, 0)).uniform(-1, 1, (neurons, z.shape[1] + 1))
    return expit(gain * (np.sqrt(3 / z.shape[1]) * z @ table[:, :-1].T + table[:, -1]))


def laplacian(z, k, power):
    m = len(z)
    k = min(5, m // 20) if k == "auto" else k
    if k == 0 or m <= k:
        return np.zeros((m, m))
    lengths = cdist(z, z) + np.diag([np.inf] * m)
    edges = np.arange(m)[:, None], np.argsort(lengths, axis=1, kind="stable")[:, :k]
    sigma, s = lengths[edges].mean(), np.zeros((m, m))
    s[edges] = np.exp(-(lengths[edges] ** 2) / (2 * sigma**2)) if sigma else 1
    s = np.maximum(s, s.T)
    root = np.array([degree**-0.5 if degree > 1e-12 else 0 for degree in s.sum(axis=1)])
    return np.linalg.matrix_power(root[:, None] * (np.diag(s.sum(axis=1)) - s) * root, power)


class Elm:
    """`history` has each partition's rho and its two factors, and `terms` its H, J, T and L."""

    def __init__(self, setting, classes):
        self.s, n = (
            {"forgetting": "none", "decay": 1, "keep": 5, "h_s": 1, "eta_s": 1, "h_u": 4, "eta_u": 1} | setting,
            setting["neurons"],
        )
        self.u, self.v, self.count = np.zeros((n, n)), np.zeros((n, classes)), np.zeros(classes)
        self.beta, self.seen, self.history, self.terms = self.v, np.zeros(classes, bool), [], None
        self.errors = self.labels = self.g = self.g_u = self.a = self.b = 0
        self.phi, self.previous, self.pool, self.ref = 1, None, np.zeros((0, 64)), None

    def predict(self, h):
        return np.where(self.seen, h[:, : len(self.u)] @ self.beta, -np.inf).argmax(axis=1)

    def supervised(self, e, n):
        if n == 0:
            return 1, 1
        p = (self.errors + 1) / (self.labels + 2)
        big = max(0, self.g + (e * np.log(2) - n * np.log(1 + p)) / max(1, self.phi))
        self.g, drop = min(big, self.s["h_s"]), 1
        if self.previous:
            e0, n0 = self.previous
            q = (e + e0 + 1) / (n + n0 + 2)
            u = (e / n - e0 / n0) ** 2 / (q * (1 - q) * (1 / n + 1 / n0))
            self.phi, drop = 0.95 * self.phi + 0.05 * min(u, 9 * max(1, self.phi)), 1 - max(0, e / n - e0 / n0)
        self.previous = e, n
        return np.exp(-self.s["eta_s"] * (big - self.g)), drop

    def unsupervised(self, outputs):
        self.pool = np.vstack([self.pool, outputs])
        if len(self.pool) < 50:
            return 1
        f, v, self.pool = self.pool.mean(axis=0), self.pool.var(axis=0, ddof=1).sum() / len(self.pool), self.pool[:0]
        if self.ref is None:
            self.ref, self.last, self.nu = f, f, 1
            return 1
        s = max(v, self.a / self.b if self.b else 0, 1e-12)
        big = max(0, self.g_u + ((f - self.ref) ** 2).sum() / (s * (1 + 1 / self.nu)) - 2)
        self.g_u = min(big, self.s["h_u"])
        rho = np.exp(-self.s["eta_u"] * (big - self.g_u))
        self.a, self.b = 0.95 * self.a + min(((f - self.last) ** 2).sum() / 2, 9 * s), 0.95 * self.b + 1
        self.nu = rho * self.nu + 1
        self.ref, self.last = self.ref + (f - self.ref) / self.nu, f
        return rho

    def learn(self, z, h, y, new):
        s, known = self.s, y >= 0
        e, n = ((self.predict(h) != y)[known].sum(), known.sum()) if self.seen.any() else (0, 0)
        (rho_s, drop), rho_u = self.supervised(e, n), self.unsupervised(h[new, :64])
        raw = {"none": 1, "supervised": rho_s, "unsupervised": rho_u, "hybrid": rho_s * rho_u, "drop": drop}[
            s["forgetting"]
        ]
        self.errors, self.labels = raw * (self.errors + e), raw * (self.labels + n)
        rho = max(s["decay"] * raw, min(1, s["keep"] / self.count.sum())) if self.count.any() else 1
        self.history.append((rho, rho_s, rho_u))

        h, t = h[:, : len(self.u)], 1.0 * (y[:, None] == np.arange(len(self.count)))
        added = t.sum(axis=0)
        self.count, self.seen, j = rho * self.count + added, self.seen | (added > 0), 1.0 * known
        if s["class_weights"] == "partition":
            j[known] = known.sum() / (np.count_nonzero(added) * added[y[known]])
        if s["class_weights"] == "running":
            j[known] = np.minimum(50, self.count.sum() / (self.seen.sum() * self.count[y[known]]))
        self.u, self.v = rho * self.u + h.T @ (j[:, None] * h), rho * self.v + h.T @ (j[:, None] * t)
        if s["manifold"]:
            graph = laplacian(z[new], s["neighbours"], s["power"])
            self.u += s["manifold"] * h[new].T @ (graph @ h[new])
        if self.terms is not None:
            self.terms.append((h, j, t, graph if s["manifold"] else np.zeros((len(h), len(h)))))
        self.beta = cho_solve(cho_factor(self.u + s["alpha"] * np.eye(len(self.u)), check_finite=False), self.v)


def elm(setting, schema, seed, chunk, keep_terms=False):
    """The predictions that were asked for, and the model."""
    numeric = np.repeat(np.equal(schema.sizes, 0), np.maximum(schema.sizes, 1))
    z = scaled(one_hot(chunk.x, schema), chunk.new, setting["scale"], numeric)
    model = Elm(setting, len(schema.classes))
    model.terms = [] if keep_terms else None
    size, rows, found = setting.get("partition") or setting["train_rows"], np.flatnonzero(chunk.new), []
    ends = (rows[size - 1 :: size] + 1)[: None if "partition" in setting else 1]
    for start, stop in zip([0, *ends], [*ends, None], strict=True):
        h = hidden(z[start:stop], max(setting["neurons"], 64), setting["gain"], seed)
        found.append(model.predict(h))
        if stop:
            model.learn(z[start:stop], h, chunk.y[start:stop], chunk.new[start:stop])
    predictions = np.concatenate(found)
    predictions[: rows[99] + 1] = 0  # until the scaling is known
    return predictions[chunk.asked], model

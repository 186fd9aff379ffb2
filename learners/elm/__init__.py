"""Extreme learning machines.

An ELM is ridge regression on a fixed random layer. The family leads up to SSOE-FP-ELM (da Silva and Krohling, 2023).

**This is a reconstruction.** We had that paper's abstract and appendices, but not its main text or any code by its
authors. From the literature come the fixed sigmoid layer, the additive matrices U and V, the ridge solution, the graph
term and class weights of SS-ELM (Huang and others 2014) built for each partition, and the idea of a forgetting
parameter with a supervised and an unsupervised factor. **Ours are** the scaling, the gain, the choice of graph, the
`running` weights, where ρ enters, every formula for forgetting, and all defaults. We claim none of the authors' tables.

All is float64. There are d inputs and n `neurons`; a partition has m rows, l of them labelled.

    (1)  z = clip((x - mean) / s, -8, 8)
    (2)  H[i, j] = sigmoid(gain × (sqrt(3 / d) w_j·z_i + b_j)), with w and b uniform on [-1, 1]

The first 100 rows fix the means and deviations; until they have passed, partitions wait and class 0 is predicted.
Nominal columns are one-hot, and a missing value becomes the mean. `scale = "shared"`, meant for pixels, uses one s for
the numbers and one for the one-hot inputs, each the root of their mean variance. `"none"` takes z = x, and is the only
scaling that depends on the features' common unit.

A number that was constant in those rows, up to round-off, takes its first learned change for s; until then any change
gives z = ±1. One that was missing throughout takes its first learned value for its mean. A constant one-hot input has s
= 1.

    (3)  S joins each row to its k nearest in the partition, both ways, weighted exp(-r² / 2σ²); σ: their mean length
    (4)  L = (D^-½ (D - S) D^-½)^power, where D holds the row sums of S; L = 0 if k = 0 or m ≤ k
    (5)  J is diagonal: 0 without a label, and for a row of class y
           none:       1
           partition:  l / (classes labelled in the partition × labels of y in it)
           running:    min(50, Σcount / (classes seen so far × count[y]))

A dense graph on a small partition joins different classes, so `neighbours = "auto"` takes k = min(5, m // 20). Rows are
predicted with the present β. When a partition is full, with T one-hot on its labelled rows:

    (6)  count ← ρ count + labels of each class
    (7)  U ← ρ U + H'JH + manifold × H'LH
    (8)  V ← ρ V + H'JT
    (9)  (U + alpha I) β = V

The class with the largest Hβ, among those that have had a label, is predicted. If the Cholesky factorisation fails,
eigenvalues are used, with a warning. A late label joins the partition during which it arrives, outside the graph. A
last partition that is not full is not learned, so choose `holdout` to begin where a partition ends.

The **supervised factor** is a cumulative test that the odds of an error have doubled. e counts the labelled rows that β
got wrong, and e₀, l₀ are those of the last partition that had labels. E, C and g start at 0, and φ at 1. With no
labels, or no β yet, ρs = 1.

    (10) G = max(0, g + (e ln 2 - l ln(1 + p)) / max(1, φ)), where p = (E + 1) / (C + 2)
    (11) g ← min(G, h_s);   ρs = exp(-eta_s (G - g))
    (12) φ ← 0.95 φ + 0.05 min(u, 9 max(1, φ)), where u = (e/l - e₀/l₀)² / (q (1 - q) (1/l + 1/l₀))
         and q = (e + e₀ + 1) / (l + l₀ + 2)

φ discounts the evidence on streams whose errors come in bursts.

The **unsupervised factor** tests whether the inputs have moved. Partitions are pooled until they hold 50 rows. f is the
block's mean output of the first 64 neurons, and v the sum of their variances over the number of rows. The first block
sets ref = last = f and ν = 1.

    (13) G = max(0, g_u + |f - ref|² / (s (1 + 1/ν)) - 2), where s = max(v, a/b, 1e-12)
    (14) g_u ← min(G, h_u);   ρu = exp(-eta_u (G - g_u))
    (15) a ← 0.95 a + min(|f - last|² / 2, 9 s);  b ← 0.95 b + 1;  ν ← ρu ν + 1;  ref ← ref + (f - ref) / ν;  last ← f

a/b learns the usual movement between blocks, so that autocorrelation is not taken for drift.

    (16) raw = 1 (none), ρs (supervised), ρu (unsupervised), ρs ρu (hybrid), or 1 - max(0, e/l - e₀/l₀) (drop)
    (17) E ← raw (E + e);   C ← raw (C + l)
    (18) ρ = max(decay × raw, min(1, keep / Σcount))

`drop` is the most literal reading of the paper, kept for comparison. The results hold ρ and its two factors as traces.

Settings with one scaling, gain and partition size share H at the largest width, one search for neighbours, H'LH for
each k and power, and each class's H'H. In the modes `none` and `unsupervised`, ρ does not depend on the predictions, so
all widths also share one U and one factorisation. In the other modes each setting has its own, which costs 8 n² bytes
and n³ / 3 operations for each partition. An eigendecomposition cannot serve several alphas there, since each alpha
makes other errors and so has another U; elsewhere it would cost more than a dozen factorisations.

A width is refused if six such matrices exceed this machine's memory. If the workers have more, set
`STREAMSWEEP_WORKER_GB`.

For numbers it is ridge regression on the target less its faded mean, with the same graph term and forgetting. For the
supervised test, a prediction is wrong if its error is over twice the usual one: the mean absolute error, smoothed by
0.9 for each partition. There are no class weights. Until the first partition they predict the mean.
"""

import os
from collections.abc import Hashable
from typing import Any

from learners.declaration import Cost, GpuPath, Learner
from learners.errors import InputError
from learners.params import Param, Setting
from learners.schema import Schema

MODES = ("none", "supervised", "unsupervised", "hybrid", "drop")
# The modes that use each factor.
SUPERVISED = ("supervised", "hybrid")
UNSUPERVISED = ("unsupervised", "hybrid")
MATRICES = 6  # of n by n numbers, that a setting needs at once when it runs alone


def uses_errors(setting: Setting) -> bool:
    """Whether a setting's forgetting depends on its own predictions. Such a setting can share no matrix."""
    return setting.get("forgetting") in (*SUPERVISED, "drop")


def learns_once(setting: Setting) -> bool:
    """Whether a setting is fitted once, to its first rows, rather than partition by partition."""
    return _TRAIN_ROWS.name in setting


def partition_size(setting: Setting) -> int:
    """How many rows a setting learns at once."""
    return setting["train_rows" if learns_once(setting) else "partition"]


def memory_limit() -> float:
    """This machine's memory in bytes, unless STREAMSWEEP_WORKER_GB gives that of the workers."""
    import psutil

    try:
        return 1e9 * float(os.environ.get("STREAMSWEEP_WORKER_GB") or psutil.virtual_memory().total / 1e9)
    except ValueError:
        raise InputError("STREAMSWEEP_WORKER_GB must be a number of gigabytes, such as 64.") from None


class _Width(Param):
    """The number of neurons, which is refused if its matrices would not fit in memory."""

    def check(self, value: Any, owner: str) -> int:
        neurons = super().check(value, owner)
        needed = 8 * MATRICES * neurons**2
        if needed > 1e8 and needed > memory_limit():
            raise InputError(
                f"{owner}: {neurons:,} neurons need {needed / 1e9:,.1f} GB for their matrices, and there are "
                f"{memory_limit() / 1e9:,.1f} GB. Take fewer, or set STREAMSWEEP_WORKER_GB if the workers have more."
            )
        return neurons


def _sharing(setting: Setting) -> tuple[Hashable, ...]:
    front = setting["scale"], setting["gain"], setting.get("partition"), setting.get("train_rows")
    if uses_errors(setting):
        return front, None, setting["neurons"]
    return front, None, repr([item for item in setting.items() if item[0] != "neurons"])


def _cost(setting: Setting, schema: Schema) -> Cost:
    n = setting["neurons"]
    m = partition_size(setting)
    inputs = schema.inputs
    graph = m * m * (10 + 0.3 * inputs + 0.1 * n) if setting["manifold"] else 0
    once = 0.05 if learns_once(setting) else 1  # a batch model learns from one partition only
    return Cost(
        own=once * (15_000 + 3 * n * n + 0.02 * n**3) / m + 10 + 0.1 * n * (len(schema.classes) or 2),
        shared=once * (500_000 + graph) / m + n * (20 + 0.1 * inputs + once * 0.1 * n),
        own_bytes=8 * n * (n + 3 * (len(schema.classes) or 2)),
        shared_bytes=8 * ((MATRICES - 1) * n * n + 4 * m * (n + inputs) + n * inputs),
    )


_NO_GRAPH = (("manifold", 0),)
_MODEL = (
    _Width("neurons", int, 100, "The width of the hidden layer.", low=1),
    Param("gain", float, 3.0, "How steep the neurons are.", above=0),
    Param("alpha", float, 0.1, "The ridge penalty.", above=0),
    Param("manifold", float, 0.3, "The weight of the graph term, lambda.", low=0),
    Param(
        "neighbours",
        int,
        "auto",
        "How many nearest rows each row is joined to; 'auto' is one for every 20 rows, up to 5.",
        choices=("auto",),
        low=0,
        unless=_NO_GRAPH,
    ),
    Param("power", int, 2, "The power of the graph Laplacian.", low=1, high=100, unless=_NO_GRAPH),
    Param(
        "class_weights", str, "running", "How rare classes are weighted up.", choices=("none", "partition", "running")
    ),
    Param("scale", str, "standard", "Scaling, fixed by the first 100 rows.", choices=("standard", "shared", "none")),
)
_ONLINE = (
    Param("partition", int, 100, "How many rows are learned at once.", low=1, high=1_000_000),
    Param("forgetting", str, "hybrid", "What drives forgetting.", choices=MODES),
    Param("decay", float, 1.0, "Fixed forgetting for each partition, rho0; 1 keeps everything.", above=0, high=1),
    Param(
        "keep",
        float,
        5.0,
        "Memory never shrinks below the weight of this many labels.",
        above=0,
        unless=(("forgetting", "none"), ("decay", 1)),
    ),
    Param("h_s", float, 1.0, "The threshold of the supervised test.", low=0, when=("forgetting", SUPERVISED)),
    Param("eta_s", float, 1.0, "How fast it forgets beyond that.", low=0, when=("forgetting", SUPERVISED)),
    Param("h_u", float, 4.0, "The threshold of the unsupervised test.", low=0, when=("forgetting", UNSUPERVISED)),
    Param("eta_u", float, 0.25, "How fast it forgets beyond that.", low=0, when=("forgetting", UNSUPERVISED)),
)
_TRAIN_ROWS = Param("train_rows", int, 1000, "It learns once, from this many rows.", low=1, high=10_000_000)


def _engine(*params: Param) -> Learner:
    """A nameless ELM with these further parameters, of which the presets are made."""
    gpu = GpuPath("learners.elm.gpu:GpuElmBank", cores=10, latency=50_000)
    bank = "learners.elm.bank:ElmBank"
    return Learner(
        name="",
        summary="",
        bank=bank,
        cost=_cost,
        params=(*_MODEL, *params),
        sharing=_sharing,
        gpu=lambda setting: gpu,
        grain=2,
        version=2,
    )


_ONCE = _engine(_TRAIN_ROWS)
_STREAMING = _engine(*_ONLINE)
_PLAIN = {"manifold": 0.0, "class_weights": "none"}
ELMS = (
    _ONCE.preset("elm", "The extreme learning machine: ridge regression on a random layer, fitted once.", **_PLAIN),
    _STREAMING.preset(
        "os-elm", "The online sequential ELM, learning partition by partition.", **_PLAIN, forgetting="none"
    ),
    _ONCE.preset("ss-elm", "The semi-supervised ELM, fitted once, with one graph.", class_weights="partition"),
    _STREAMING.preset("sos-elm", "The semi-supervised online ELM.", class_weights="partition", forgetting="none"),
    _STREAMING.preset(
        "ssoe-elm", "The semi-supervised online elastic ELM, with running class weights.", forgetting="none"
    ),
    _STREAMING.preset("fp-elm", "The online ELM that forgets when its errors rise.", **_PLAIN, forgetting="supervised"),
    _STREAMING.preset("ssoe-fp-elm", "The semi-supervised online ELM that forgets when errors rise or inputs move."),
)


def _regressor(elm: Learner) -> Learner:
    gpu = GpuPath("learners.elm.gpu:GpuElmRegressorBank", cores=10, latency=50_000)
    return elm.regressor(
        without=("class_weights",),
        summary=elm.summary.replace(", with running class weights", ", which for numbers is sos-elm"),
        bank="learners.elm.regressor:ElmRegressorBank",
        gpu=lambda setting: gpu,
    )


ELM_REGRESSORS = tuple(map(_regressor, ELMS))

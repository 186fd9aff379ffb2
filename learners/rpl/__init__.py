"""The random projection learner.

It is that of Marrón, Read, Bifet and Navarro (arXiv:1511.00971, section 4).

`rpl`, `sgd` and `filtered` make nominal columns one-hot (at most 256 inputs each, onto which further categories fold),
and then scale each input by running statistics. Those cover every row so far, labelled or not, the current one
included. A missing value counts as the running mean.

`scale = "standard"` takes the mean and the population deviation, clips at 5 deviations, and gives 0 while an input has
been constant. `"minmax"` takes the least and the greatest value.

| `activation` | Neuron j's output | Deviations of the normal draws |
|---|---|---|
| `sigmoid` | sigmoid(w·x + b) | w 0.9, b 0.2 |
| `relu` | max(0, w·x + b) | w 1, b 0.1 |
| `relu-inc` | max(m, w·x), where m is the running mean of w·x | w 1 |
| `rbf` | exp(-gamma × squared distance from x to c) | c 1 |

Neurons are drawn one by one, so a small layer is the start of any larger one with the same seed.

In **`rpl`**, the layer's outputs z, and a constant 1, feed one sigmoid unit for each class, with weights W and a
velocity V that start at zero. The unit with the largest W·z wins. With its output o, and a target t of 1 for the true
class and 0 for the others:

    d = learning_rate × (t - o)                 loss = "log"
    d = learning_rate × (t - o) × o × (1 - o)   loss = "squared"
    V ← m V + d z;   W ← W + V

m is `momentum`, or with `momentum_rule = "scaled"` the momentum times the learning rate. Weights are float32.

The paper names SGD and the squared error, but gives no update rule. The textbook reading falls far short of its
figures. `momentum_rule = "scaled"` with `scale = "none"` comes within about a point of them; that this is what the
authors did is our inference. The defaults score higher on ELEC.

Large learning rates are chaotic, so that a change of rounding can move a setting's accuracy by many points. The kernel
therefore does each setting's arithmetic in a fixed order.

For numbers there is one linear unit, on the target less its running mean. The step is rate × error / z·z, so without
momentum a rate of 1 fits each row exactly. A large rate with a large momentum diverges.

**`rpl-adaptive`** adds and prunes neurons, which the paper names as future work. This design is ours. It starts as
`rpl`, with `neurons`.

- After every `interval` labels it drops the `replace` share of its neurons that move the margins least: those with the
  smallest variance of output times squared weights. The bias takes over their mean contribution. A neuron sits out its
  first two reviews.
- If that leaves fewer than `neurons`, new random ones fill the gap, with weights of zero.
- When ADWIN sees its error rise, it grows by the share `growth`, up to `max_neurons`. Later reviews shrink it back.

The results hold its width as `trace_width`. Each setting has its own layer, so a grid of it is much slower than one of
`rpl`, and it has no GPU path and no `relu-inc`.
"""

from collections.abc import Hashable
from dataclasses import replace

from learners.declaration import Cost, GpuPath, Learner
from learners.features import ACTIVATION, GAMMA, SCALE
from learners.params import Param, Setting
from learners.rpl.state import KEEPS_V, lag_of
from learners.schema import Schema

_MOST_NEURONS = 1_000_000


def unit_count(schema: Schema) -> int:
    """How many units a setting trains. With two classes they mirror each other, so class 1's stands for both."""
    return 1 if len(schema.classes) <= 2 else len(schema.classes)


def momentum_of(setting: Setting) -> float:
    return setting["momentum"] * (setting["learning_rate"] if setting["momentum_rule"] == "scaled" else 1.0)


def _sharing(setting: Setting) -> tuple[Hashable, ...]:
    """The sharing keys: short lags by rising width, then long ones by falling, so few banks need long Gram blocks."""
    neurons = setting["neurons"]
    place = _MOST_NEURONS * 3 - neurons if 1 < lag_of(momentum_of(setting), neurons) < KEEPS_V else neurons
    return (setting["activation"], setting.get("gamma"), setting["scale"]), None, place


def _cost(setting: Setting, schema: Schema) -> Cost:
    neurons = setting["neurons"]
    units = unit_count(schema)
    inputs = schema.inputs
    lag = lag_of(momentum_of(setting), neurons)
    vanishing = setting.get("gamma", 0) * inputs > 88 and setting["scale"] == "standard"  # most outputs are then 0
    keeps_v = lag == KEEPS_V
    recalled = lag % KEEPS_V
    if keeps_v:
        per_neuron = 0.145
    elif vanishing:
        per_neuron = 0.025
    else:
        per_neuron = 0.052
    return Cost(
        own=2 + units * (5.5 + 2.7 * recalled + per_neuron * neurons),
        shared=60 + 8 * inputs + neurons * (0.025 * inputs + (3.4 + 0.55 * recalled) * (0.45 if vanishing else 1)),
        own_bytes=units * (8 * neurons + 1600),
        shared_bytes=neurons * (4 * inputs + 1200),
    )


def _adaptive_cost(setting: Setting, schema: Schema) -> Cost:
    units = unit_count(schema)
    most = setting["max_neurons"]
    per_neuron = 3 + 0.03 * schema.inputs + 0.3 * units + 3 * schema.inputs / setting["interval"]
    time = 150 + 2e5 / setting["interval"] + min(1.5 * setting["neurons"], most) * per_neuron
    return Cost(time, 8 * schema.inputs, 8 * most * (schema.inputs + units))


RPL = Learner(
    "rpl",
    "A fixed random layer, then one sigmoid unit per class, trained by SGD with momentum.",
    "learners.rpl.bank:RplBank",
    _cost,
    params=(
        ACTIVATION,
        Param("neurons", int, 100, "The width of the random layer.", low=1, high=_MOST_NEURONS),
        Param("momentum", float, 0.3, "The share of the last step that carries into the next.", low=0, high=1),
        Param("learning_rate", float, 0.11, "The size of a step.", above=0),
        GAMMA,
        Param("loss", str, "log", "The delta rule, or the gradient of the squared error.", choices=("log", "squared")),
        Param(
            "momentum_rule",
            str,
            "classical",
            "With 'scaled', the momentum is multiplied by the learning rate.",
            choices=("classical", "scaled"),
        ),
        SCALE,
    ),
    sharing=_sharing,
    gpu=lambda setting: GpuPath("learners.rpl.gpu:GpuRplBank", cores=50, latency=1000),
    grain=16,
)
RPL_REGRESSOR = RPL.regressor(
    without=("loss",),
    summary="A fixed random layer, then a linear unit, trained by normalised SGD with momentum.",
    bank="learners.rpl.bank:RplRegressorBank",
    gpu=lambda setting: GpuPath("learners.rpl.gpu:GpuRplRegressorBank", cores=50, latency=1000),
)
RPL_ADAPTIVE = Learner(
    "rpl-adaptive",
    "The same, with a layer that replaces its least useful neurons and grows when the error rises.",
    "learners.rpl.adaptive:AdaptiveBank",
    _adaptive_cost,
    params=(
        replace(ACTIVATION, choices=("sigmoid", "relu", "rbf")),
        Param("neurons", int, 100, "The width that the layer starts with, and shrinks back to.", low=1, high=1_000_000),
        *RPL.params[2:],
        Param("max_neurons", int, 400, "The width that it never exceeds.", low=1, high=1_000_000),
        Param("growth", float, 0.25, "The share by which it grows when ADWIN sees the error rise.", low=0, high=100),
        Param("delta", float, 0.002, "ADWIN's confidence.", above=0, below=1),
        Param("replace", float, 0.05, "The share of the neurons that each review drops.", low=0, high=1),
        Param("interval", int, 250, "The labelled rows between two reviews.", low=2, high=1_000_000),
    ),
    sharing=lambda setting: (setting["scale"], None),
)

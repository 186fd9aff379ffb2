"""The random projection learner of Marrón, Read, Bifet and Navarro (arXiv:1511.00971, sections 4 and 6)."""

from collections.abc import Hashable

from learners.declaration import Cost, GpuPath, Learner
from learners.features import ACTIVATION, GAMMA, SCALE
from learners.params import Param, Setting
from learners.schema import Schema


def unit_count(schema: Schema) -> int:
    """Trained units per setting. With two classes they mirror each other, so class 1's stands for both."""
    return 1 if len(schema.classes) <= 2 else len(schema.classes)


def momentum_of(setting: Setting) -> float:
    return setting["momentum"] * (setting["learning_rate"] if setting["momentum_rule"] == "scaled" else 1.0)


def _sharing(setting: Setting) -> tuple[Hashable, ...]:
    return (setting["activation"], setting.get("gamma"), setting["scale"]), None, setting["neurons"]


def _cost(setting: Setting, schema: Schema) -> Cost:
    neurons, units, inputs = setting["neurons"], unit_count(schema), schema.inputs
    return Cost(
        own=units * (4 + 0.1 * neurons),
        shared=60 + 8 * inputs + neurons * (2.5 + 0.025 * inputs),
        own_bytes=units * (8 * neurons + 600),
        shared_bytes=neurons * (4 * inputs + 500),
    )


RPL = Learner(
    "rpl",
    "A fixed random layer, then one sigmoid unit per class, trained by SGD with momentum.",
    "learners.rpl.bank:RplBank",
    _cost,
    params=(
        ACTIVATION,
        Param("neurons", int, 100, "The width of the random layer.", low=1, high=1_000_000),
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
    gpu=lambda setting: GpuPath("learners.rpl.gpu:GpuRplBank"),
    grain=16,
)

"""What to run, from Python values or a sweep file, checked whole."""

import os
import warnings
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from grids.axes import axis
from grids.grid import Grid, as_grid, tables_of
from grids.starter import starter_grid
from learners.errors import InputError
from learners.params import Param, check_names, check_table
from learners.plugins.source import importing_from
from learners.randomness import MAX_SEED
from learners.schema import CLASSIFICATION
from learners.tasks import DEFAULT_METRIC
from orchestrator.evaluation.scoring import SCORERS, scorer_of
from orchestrator.files import read_toml
from orchestrator.runs.halving import Halving
from orchestrator.streams import Recipe, StreamData, recipe_of

SEEDS = Param("seeds", int, 0, "The seeds of the learners, generators and hidden labels.", low=0, high=MAX_SEED)
PERIODS = Param("periods", int, 100, "How many equal parts of each stream are also scored.", low=1, high=10_000)
PERIOD_ROWS = Param("period_rows", int, None, "The rows of each period, in place of their number.", low=1)
_FLAGS = ("target", "task", "labels", "drop")  # the stream options that commands take by their own names
_MOST_SCORED_CLASSES = 100  # with which the starter grid scores probabilities
_STARTER_PERIOD = 1000  # rows, for a growing file
_SECTIONS = ("seeds", "streams", "evaluation", "halving", "grid")


def evaluation_params() -> tuple[Param, ...]:
    """The options of [evaluation]: the periods, and that of each optional scorer."""
    return (PERIODS, *(scorer.option for scorer in SCORERS.values() if scorer.option), PERIOD_ROWS)


@dataclass(frozen=True)
class Sweep:
    streams: dict[str, Recipe]
    grid: Grid
    seeds: list[int]
    evaluation: dict[str, Any]  # without the unset options that have no default; with period_rows, periods is None
    halving: Halving | None = None

    @classmethod
    def of(
        cls, streams: Any, grid: Any, seeds: Any = 0, halving: Any = None, base: Path | None = None, **evaluation: Any
    ) -> "Sweep":
        given = check_table(evaluation, evaluation_params(), "[evaluation]")
        evaluation = {param.name: param.default for param in evaluation_params() if param.default is not None} | given
        if "period_rows" in given:
            if "periods" in given:
                raise InputError("[evaluation] has both periods and period_rows. Remove one of them.")
            if Halving.of(halving, PERIODS.default):
                raise InputError("halving needs as many periods in each stream. Remove it, or period_rows.")
            evaluation["periods"] = None
        named = _named_streams(streams, base)
        has_costs = all(stream.options.get("costs") for stream in named.values())
        rules = Halving.of(halving, evaluation["periods"], "cost" if has_costs else DEFAULT_METRIC)
        scorer = scorer_of(rules.metric) if rules else None
        if rules and scorer and scorer.option and not evaluation.get(scorer.name):
            raise InputError(f"halving by {rules.metric} needs {scorer.name}. Set {scorer.request} in [evaluation].")
        growing = [name for name, stream in named.items() if stream.growing]
        if growing and "period_rows" not in given:
            raise InputError(
                f"Stream {growing[0]!r} is growing, so its periods need a fixed length. "
                "Set period_rows under [evaluation], such as period_rows = 1000."
            )
        return cls(named, as_grid(grid), axis(SEEDS, seeds, "The sweep"), evaluation, rules)

    def changed(self, seeds: Any = None, halving: Any = None, **evaluation: Any) -> "Sweep":
        """The same streams and grid with other options. None keeps an option as it is."""
        given = {name: value for name, value in evaluation.items() if value is not None}
        spacing = {"periods": None, "period_rows": None}
        evaluation = self.evaluation | (spacing if given.keys() & spacing else {}) | given
        halving = self.describe()["halving"] if halving is None else halving
        return self.of(self.streams, self.grid, self.seeds if seeds is None else seeds, halving, **evaluation)

    @classmethod
    def from_file(
        cls,
        path: Path,
        files: Mapping[str, Path] | None = None,
        say: Callable[[str], None] = warnings.warn,
        **options: Any,
    ) -> "Sweep":
        """A sweep file, or the starter grid over a data file with these options."""
        if path.suffix.lower() == ".toml":
            refuse_options(options, str(path))
            return cls.read(path, files)
        paths = {path.name.split(".")[0]: path, **(files or {})}
        streams = _named_streams({name: recipe_of(options | {"path": file}) for name, file in paths.items()}, None)
        schemas = [load_named(name, stream, SEEDS.default).schema for name, stream in streams.items()]
        classes = max(len(schema.classes) for schema in schemas)
        probabilities = schemas[0].task == CLASSIFICATION and classes <= _MOST_SCORED_CLASSES
        period_rows = _STARTER_PERIOD if options.get("growing") else None
        return cls.of(streams, starter_grid(schemas, say), probabilities=probabilities, period_rows=period_rows)

    @classmethod
    def read(cls, path: Path, files: Mapping[str, Path] | None = None) -> "Sweep":
        """Read a sweep file. `files` gives other paths for its streams, which keep their options, or adds streams."""
        with read_toml(path, "sweep") as tables:
            check_names(tables, _SECTIONS, "A sweep", "section")
            for name in ("streams", "evaluation"):
                if not isinstance(tables.setdefault(name, {}), dict):
                    raise InputError(f"{name} must be a table. Write [{name}] above its entries.")
            for name, file in (files or {}).items():
                entry = tables["streams"].get(name)
                options = dict(entry) if isinstance(entry, dict) and "generator" not in entry else {}
                options.pop("dataset", None)
                tables["streams"][name] = options | {"path": str(file.expanduser().absolute())}
            evaluation = check_table(tables["evaluation"], evaluation_params(), "[evaluation]")
            grid = tables.get("grid", [])
            seeds = tables.get("seeds", SEEDS.default)
            with importing_from([path.parent]):
                return cls.of(
                    tables["streams"], grid, seeds, halving=tables.get("halving"), base=path.parent, **evaluation
                )

    def describe(self) -> dict[str, Any]:
        """The sweep as the tables of a sweep file."""
        return {
            "seeds": self.seeds,
            "streams": {name: stream.options for name, stream in self.streams.items()},
            "evaluation": self.evaluation,
            "halving": asdict(self.halving) if self.halving else False,
            "grid": tables_of(self.grid),
        }


def refuse_options(options: Mapping[str, Any], sweep: str) -> None:
    """Refuse a command's options for a data file, where it was given a whole sweep."""
    for name, value in options.items():
        if value is not None:
            given = f"--{name}" if name in _FLAGS else f"--set {name}"
            raise InputError(f"{given} goes with a data file. In {sweep}, give the stream its own {name}.")


def load_named(name: str, stream: Recipe, seed: int) -> StreamData:
    """A stream's arrays, or an error that has its name."""
    try:
        return stream.load(seed)
    except InputError as error:
        raise InputError(f"Stream {name!r}: {error}") from None


def _named_streams(given: Any, base: Path | None) -> dict[str, Recipe]:
    """A mapping keeps its names. A lone stream, or each of a list, is named after its file."""
    if not isinstance(given, Mapping):
        items = given if isinstance(given, list) else [given]
        names = [Path(i).name.split(".")[0] if isinstance(i, str | os.PathLike) else "stream" for i in items]
        unique = [f"{name}-{i + 1}" if names.count(name) > 1 else name for i, name in enumerate(names)]
        given = dict(zip(unique, items, strict=True))
    if not given:
        raise InputError('There are no streams. Add one under [streams], such as elec = "elec.arff".')
    streams: dict[str, Recipe] = {}
    for name, spec in given.items():
        try:
            streams |= recipe_of(spec, base).variants(str(name))
        except InputError as error:
            raise InputError(f"Stream {name!r}: {error}") from None
    return streams

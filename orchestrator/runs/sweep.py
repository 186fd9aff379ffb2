"""What to run, from Python values or a sweep file, checked whole."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from grids.axes import axis
from grids.grid import Grid, as_grid, tables_of
from grids.starter import starter_grid
from learners.errors import InputError
from learners.params import Param, check_names, check_table
from learners.plugins import importing_from
from learners.randomness import MAX_SEED
from orchestrator.files import read_toml
from orchestrator.runs.halving import Halving
from orchestrator.streams import Recipe, Stream, recipe_of

SEEDS = Param("seeds", int, 0, "The seeds of the learners, generators and hidden labels.", low=0, high=MAX_SEED)
PERIODS = Param("periods", int, 100, "How many equal parts of each stream are also scored.", low=1, high=10_000)
_SECTIONS = ("seeds", "streams", "evaluation", "halving", "grid")


@dataclass(frozen=True)
class Sweep:
    streams: dict[str, Recipe]
    grid: Grid
    seeds: list[int]
    periods: int
    halving: Halving | None = None

    @classmethod
    def of(
        cls, streams: Any, grid: Any, seeds: Any = 0, periods: Any = 100, halving: Any = None, base: Path | None = None
    ) -> "Sweep":
        periods = PERIODS.check(periods, "[evaluation]")
        return cls(
            _named_streams(streams, base),
            as_grid(grid),
            axis(SEEDS, seeds, "The sweep"),
            periods,
            Halving.of(halving, periods),
        )

    @classmethod
    def from_file(cls, path: Path, files: Mapping[str, Path] | None = None, target: str | None = None) -> "Sweep":
        """A sweep file, or the starter grid over a data file."""
        if path.suffix.lower() == ".toml":
            if target is not None:
                raise InputError(f"--target goes with a data file. In {path}, give the stream a target of its own.")
            return cls.read(path, files)
        streams = {path.name.split(".")[0]: path, **(files or {})}
        return cls.of({name: Stream(file, target=target) for name, file in streams.items()}, starter_grid())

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
            evaluation = check_table(tables["evaluation"], [PERIODS], "[evaluation]")
            grid, seeds = tables.get("grid", []), tables.get("seeds", SEEDS.default)
            with importing_from([path.parent]):
                return cls.of(
                    tables["streams"], grid, seeds, halving=tables.get("halving"), base=path.parent, **evaluation
                )

    def describe(self) -> dict[str, Any]:
        """The sweep as the tables of a sweep file."""
        return {
            "seeds": self.seeds,
            "streams": {name: stream.options for name, stream in self.streams.items()},
            "evaluation": {"periods": self.periods},
            "halving": asdict(self.halving) if self.halving else False,
            "grid": tables_of(self.grid),
        }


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

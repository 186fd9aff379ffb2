"""How a stream's table was laid out and written. A model keeps this, to read new rows in the same way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Origin:
    """All of it is plain JSON. None stands for what is not known, as of a generator or an older release's model."""

    columns: Sequence[str] | None = None  # all that the table had, in their order
    features: Sequence[int] = ()  # positions among those
    target: int | None = None  # None if the labels came apart
    id: int | None = None
    # For each feature: {"unit": [before, after]} for numbers with a unit, {"date": pattern or None},
    # {"codes": True} for keys among which NA is one, {"unused": True} for a new model's row identifiers, or else {}.
    forms: Sequence[Mapping[str, Any]] | None = None
    target_form: Mapping[str, Any] | None = None  # the same, for a target that is a number
    # Where labels come by the clock: the "name", "form" and "is_date" of the time, and then of any label_time.
    times: Sequence[Mapping[str, Any]] = ()
    in_order: bool = True  # where the columns are not known: whether they were just the features and then the class
    format: str | None = None
    encoding: str | None = None  # if the user named it
    separator: str | None = None
    quote: str | None = None
    decimal: str | None = None
    header: bool = False
    multiline: bool = False  # whether a cell ran over several lines
    above: Sequence[str] = ()  # the lines that were left out before the first row: titles, and units
    below: Sequence[str] = ()  # and those after the last

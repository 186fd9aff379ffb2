"""What is known about a stream before its first row."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Column:
    """A feature. A nominal one has categories, and its values are their positions."""

    name: str
    categories: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Schema:
    """The features and class names of a stream."""

    columns: tuple[Column, ...]
    classes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return {"columns": [[c.name, c.categories] for c in self.columns], "classes": self.classes}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Schema":
        columns = (Column(name, None if values is None else tuple(values)) for name, values in data["columns"])
        return cls(tuple(columns), tuple(data["classes"]))

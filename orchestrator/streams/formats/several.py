"""Several files in order, as one table.

Files with random names, as pandas appends them, are taken in the order of their modification times, with a notice. Copy
them with `cp -p`. Where the times show a plain copy (they are under 0.5 ms apart, or six or more follow the names), the
folder is refused: list the files in their order, or number them.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace

import numpy as np

from learners.errors import InputError
from orchestrator.streams.data import are_numbered
from orchestrator.streams.paths import DataFile
from orchestrator.streams.tables.table import Block, Field, Table, fold


@contextmanager
def open_several(
    paths: Sequence[DataFile], open_one: Callable[[DataFile], AbstractContextManager[Table]]
) -> Iterator[Table]:
    """Open files as one table. Each is opened first for its columns, so that a misfit is refused before any rows."""
    whole = None
    for path in paths:
        with open_one(path) as part:
            if whole is None:
                whole = replace(part, fields=[replace(field) for field in part.fields], notices=[], rows=None, gaps=[])
            _merge(whole, part)
    assert whole is not None
    if any(file.by_time for file in paths):
        whole.notices.append("The files have random names, and are taken in the order of their modification times.")
    name = f"{whole.name} (with {len(paths) - 1:,} more)"

    merged = replace(whole)  # whose fields stay these, if more are added to the whole

    def blocks() -> Iterator[Block]:
        rows = 0
        for path in paths:
            with open_one(path) as part:
                order = _order(merged, part)
                for field, i in zip(merged.fields, order, strict=True):
                    if i >= 0 and (field.text or not part.fields[i].kind):  # known types parse faster
                        part.fields[i].kind = field.kind
                        part.fields[i].text = field.text
                whole.name = part.name
                whole.unit = part.unit
                whole.decimal = part.decimal
                before = rows
                try:
                    for block in part.blocks:
                        rows += len(block.positions)
                        yield _arrange(block, order)
                finally:
                    whole.gaps += [before + gap for gap in part.gaps]
                    if part.dialect.get("multiline"):
                        whole.dialect["multiline"] = True
                    whole.notices += [notice for notice in part.notices if notice not in whole.notices]
        whole.name = name

    with closing(blocks()) as whole.blocks:  # type: ignore[type-var]
        yield whole


def _merge(whole: Table, part: Table) -> None:
    """Widen what the whole declares to take in this part."""
    if whole.sparse and part.sparse:
        indices = [int(field.name) for field in (*whole.fields[1:], *part.fields[1:])] or [0]
        whole.fields[1:] = [Field(str(index), "number") for index in range(min(indices), max(indices) + 1)]
        return
    for field, i in zip(whole.fields, _order(whole, part), strict=True):
        other = part.fields[i]
        if field.kind and other.kind and (field.kind, field.date_format) != (other.kind, other.date_format):
            raise InputError(
                f"{part.name}: column {other.name!r} is declared otherwise than in {whole.name}. Give both one type."
            )
        field.kind = field.kind or other.kind
        if field.categories and other.categories:
            field.categories = tuple(dict.fromkeys([*field.categories, *other.categories]))
        else:
            field.categories = None


def _order(whole: Table, part: Table) -> list[int]:
    """Where each column of the whole lies in this part; -1 for one that a sparse part never names."""
    names = [fold(field.name) for field in whole.fields]
    part_names = [fold(field.name) for field in part.fields]
    position = {name: i for i, name in enumerate(part_names)}
    if whole.arranged:
        return list(range(len(part_names)))
    if whole.sparse and part.sparse:
        return [position.get(name, -1) for name in names]
    if len(part_names) != len(names):
        problem = f"has {len(part_names):,} columns, but {whole.name} has {len(names):,}"
    elif whole.sparse != part.sparse:
        problem = f"and {whole.name} are not both LIBSVM files"
    elif part_names == names or are_numbered(part_names):  # a file that was split has its header in the first part only
        return list(range(len(part_names)))
    elif sorted(part_names) == sorted(names) and len(position) == len(part_names):
        return [position[name] for name in names]
    else:
        unmatched = min(set(part_names) - set(names) or part_names)
        problem = f"has a column {unmatched!r} that has no one match in {whole.name}"
    raise InputError(f"{part.name} {problem}. The files of one stream must have the same columns.")


def _arrange(block: Block, order: list[int]) -> Block:
    matrix = block.matrix
    if matrix is not None:
        matrix = matrix[order]
        matrix[np.less(order, 0)] = 0
    return Block([block.columns[i] if i >= 0 else None for i in order], block.positions, matrix)

"""Taking a site's directives apart into single options, and putting them together again.

What we ask for, and what becomes of a site's own directives:

- Slurm gets memory by `--mem`, unless you give `--mem-per-cpu` or `--mem-per-gpu`, and GPUs by `--gres=gpu:N`. All
  `--gres` become one list, in which `gpu:a100` gets our number. `--clusters` may name one cluster, which every command
  then asks.
- PBS gets memory by `-l select=1:ncpus=C:mem=M`, and GPUs by `:ngpus=N` there. Resources of a node, such as `-l
  mem=64gb` or `-l gpu_model=a100`, go into that `select`. Give one that stays outside as `-l select=1:NAME=VALUE`.
- SGE gets memory by `-l mem_free=M/C`, with `-pe smp C`, and GPUs by `-l gpu=N`, or N/C if `qconf -sc` says that it
  counts by slot. `-l gpu_type=A100` chooses, and only a consumable replaces our number. Requests after `-soft` replace
  nothing.
- LSF gets memory by `-M` and `-R "rusage[mem=M]"` in MB, or M/C if `bparams` says that it counts by core, and GPUs by
  `-gpu "num=N"`. A `-gpu` without `num` gets our number.
"""

import itertools
import re
import shlex
from collections.abc import Iterable
from typing import NamedTuple

_WORD = re.compile(r"""(?:[^\s"']|"[^"]*"|'[^']*'|["'])+""")  # in which quotes keep spaces
_OPTION = re.compile(r"--?[A-Za-z]")  # and not a negative number


class Directive(NamedTuple):
    """One option of a scheduler, such as `-l mem=4gb`."""

    option: str
    value: str  # without quotes
    text: str  # as it was written
    line: int

    def with_value(self, value: str) -> "Directive":
        separator = "=" if self.option.startswith("--") else " "
        return self._replace(value=value, text=f"{self.option}{separator}{shlex.quote(value)}")


def parse(lines: Iterable[str], getopt: bool) -> list[Directive]:
    """The options on these lines. With `getopt`, a short option has one letter, and its value may follow at once."""
    directives = []
    for number, line in enumerate(lines):
        options: list[list[str]] = []
        for word in itertools.takewhile(lambda word: not word.startswith("#"), _WORD.findall(line)):
            if _OPTION.match(word) or not options:
                options.append([])
            options[-1].append(word)
        directives += [_directive(" ".join(words), number, getopt) for words in options]
    return directives


def lines_of(directives: Iterable[Directive]) -> list[str]:
    by_line = itertools.groupby(directives, lambda directive: directive.line)
    return [" ".join(directive.text for directive in on_line) for _, on_line in by_line]


def pairs_in(text: str, separator: str) -> dict[str, str]:
    """The items of a list such as `mem=4gb,exclusive`. One that has no value gets an empty one."""
    items = (item.strip().partition("=") for item in re.split(separator, text) if item.strip())
    return {name: value for name, _, value in items}


def _directive(text: str, line: int, getopt: bool) -> Directive:
    short = getopt and not text.startswith("--")
    option = text[:2] if short else re.split("[= ]", text)[0]
    value = re.sub("[\"']", "", text.removeprefix(option).removeprefix("=")).strip()
    return Directive(option, value, text, line)

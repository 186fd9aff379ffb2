"""The error for bad input."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy."""


def suggest(name: object, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to `name`, or else lists them."""
    names = [str(one) for one in known]
    if close := difflib.get_close_matches(str(name), names, n=1):
        return f"Did you mean {close[0]!r}?"
    if not names:
        return "There are none."
    return f"Choose from: {', '.join(names[:40])}{', ...' if len(names) > 40 else '.'}"

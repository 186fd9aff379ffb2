"""The errors for bad input, and for a learner without a state."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input, found before any work starts. The message names the cause and the remedy.

    >>> Grid("rlp")
    Traceback (most recent call last):
    streamsweep.InputError: There is no learner 'rlp'. Did you mean 'rpl'?
    """

    __module__ = "streamsweep"


def suggest(name: object, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to `name`, or else lists them."""
    names = [str(one) for one in known]
    shuffled = [one for one in names if sorted(one) == sorted(str(name))]
    close = shuffled or difflib.get_close_matches(str(name), names, n=1)
    if close:
        return f"Did you mean {close[0]!r}?"
    if not names:
        return "There are none."
    return f"Choose from: {', '.join(names[:40])}{', ...' if len(names) > 40 else '.'}"


class NoStateError(Exception):
    """A user's learner cannot give its state. It can still be scored."""

"""A program that follows a release's docs keeps working, but for breaks that users gain from.

Each of those has its upgrade step in the changelog. So far none has taken away a name or an argument. interface.txt is
the interface of 0.1.0, and later ones lie beside their fixtures.
"""

from pathlib import Path

import pytest

import streamsweep
from tests.release.interface import breaks, present_lines

PINNED = sorted(Path(__file__).parent.rglob("interface.txt"))


@pytest.mark.parametrize("path", PINNED, ids=lambda path: path.parent.name)
def test_all_that_a_release_allowed_is_still_allowed(path):
    assert not list(breaks(path.read_text().splitlines(), present_lines()))


@pytest.mark.parametrize(
    ("then", "now", "fault"),
    [
        ("f(a, b=1)", "g(a, b=1)", "f is gone"),
        ("f(a, *, b=1)", "f(a)", "f has lost b"),
        ("f(a, b=1)", "f(a, b=2)", "f has another default for b"),
        ("f(a, b=1)", "f(a, b)", "f has another default for b"),
        ("f(a, b=1)", "f(a, c=0, b=1)", "f takes its arguments in another order"),
        ("f(a, b=1)", "f(a, *, b=1)", "f takes its arguments in another order"),
        ("f(a)", "f(a, *, c)", "f now needs c"),
        ("f(a, **more)", "f(a)", "f has lost **"),
        ("learner k: a=1, b='x'", "learner k: a=1", "learner k has lost b"),
        ("learner k b takes: 'x', 'y'", "learner k b takes: 'x'", "learner k b takes has lost y"),
        ("streamsweep go --to = 3", "streamsweep go --to = 4", "streamsweep go --to = 3 is gone"),
        ("f(a, *, b=1)", "f(a, c=0, *, d=2, b=1)", None),
        ("f(a, b)", "f(a, b=1)", None),
        ("learner k: a=1", "learner k: c=2, a=1", None),
    ],
)
def test_the_rule_finds_breaks_and_allows_additions(then, now, fault):
    assert list(breaks([then], [now])) == ([fault] if fault else [])


def test_the_package_shows_only_its_public_names():
    assert dir(streamsweep) == sorted([*streamsweep.__all__, "__version__"])

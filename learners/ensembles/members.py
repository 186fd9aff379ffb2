"""What ensembles have in common: members that learn with Poisson weights, and add up their votes."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from learners.compiled.jit import inline
from learners.params import Setting
from learners.rows.model import Model, Piece, Site, assign, build_model, children, normalize, uniform


class Ensemble(Model):
    members: int
    delta: float
    key: int
    draws: np.ndarray
    poisson: np.ndarray  # the distribution function
    member_votes: np.ndarray
    ballots: np.ndarray
    alarms: np.ndarray
    base: int

    def __init__(self, settings: Sequence[Setting], site: Site, models_per_member: int = 1) -> None:
        super().__init__(settings, site)
        setting, classes = settings[0], len(site.schema.classes)
        self.members, self.delta, self.alarms = setting["members"], setting.get("delta", 0.0), site.alarms
        self.key, self.draws = site.key, site.pool(dtype=np.int64)
        mean = setting["poisson"]
        self.poisson = math.exp(-mean) * np.cumprod([1, *(mean / np.arange(1, 3 * mean + 40))]).cumsum()
        self.member_votes, self.ballots = np.zeros(classes), np.zeros((self.members, classes))
        self.each = self.members * models_per_member
        place = site.inside(
            "base", votes=self.member_votes[None], alarms=site.alarms[:1], instances=site.instances * self.each
        )
        self.model = build_model([setting["base"]], place)

    def link(self) -> None:
        self.base = self.model.address

    def pieces(self, output: int, live: np.ndarray) -> Iterator[Piece]:
        yield from self.pools(live, "draws")
        yield from self.model.pieces(0, children(live, self.each))


@inline
def draw_weight(ensemble: Any, i: int) -> int:
    number, k = uniform(ensemble.key, i, ensemble.draws), 0
    while k < len(ensemble.poisson) and ensemble.poisson[k] <= number:
        k += 1
    return k


@inline
def count_ballot(ensemble: Any, member: int, weight: float) -> None:
    """Add the votes that a member has just given to the ensemble's."""
    ballot, votes = ensemble.ballots[member], ensemble.votes[0]
    normalize(ballot, ensemble.member_votes)
    for k in range(len(votes)):
        votes[k] = (votes[k] if member else 0.0) + weight * ballot[k]
    if member == ensemble.members - 1:
        for output in range(1, len(ensemble.votes)):
            assign(ensemble.votes[output], votes)

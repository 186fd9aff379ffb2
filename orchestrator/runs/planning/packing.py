"""Cutting planned banks to size, and spreading them over a node's slots or over shards."""

import heapq
import itertools
import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from grids.partition import WORTH_SPLITTING, halve, split
from learners.families import Family
from orchestrator.store.checkpoints import CheckpointFile
from orchestrator.store.manifest import Case

BANKS_PER_SLOT = (4, 2, 1)  # the choices
OVERRUN = 0.3  # by how much a bank may well overrun its estimate
THRIFT = 0.25  # how much the CPU time that is spent counts, beside the time until the end
SHORTEST = 1.0  # estimated seconds of a bank that is not halved further
LONGEST = 60.0
SHARD_SLACK = 1.02  # how far above the mean a shard may get before a bank is halved instead
SLIGHT = 0.05  # a share of a shard
ANY_GAIN = 0.99  # the share of a bank's cost that its larger half may keep, where a shard would else be empty
SHARD_TRIALS = 32  # lengths of a whole shard that are tried
BANK_BYTES = 256 * 2**20
GPU_BANK_BYTES = 8 * 2**30
GPU_SPEED = 50  # a guess at how many cores a GPU is worth, for estimates. No choice of device rests on it.


class PlannedBank(NamedTuple):
    """Settings that could form one bank, on one case and from one row."""

    case: Case
    family: Family
    start: CheckpointFile | None

    @property
    def scale(self) -> float:
        """The seconds that a cost of one nanosecond a row comes to, over the whole stream."""
        schedule = self.case.schedule
        return schedule.rows * 1e-9 * (1.5 if schedule.delay else 1) / (GPU_SPEED if self.family.gpu else 1)

    @property
    def left(self) -> float:
        return 1 - self.start.row / self.case.schedule.rows if self.start else 1.0

    @property
    def seconds(self) -> float:
        return self.family.cost * self.scale * self.left

    @property
    def shared_seconds(self) -> float:
        return self.family.costs[:, 1].max() * self.scale * self.left

    def banks(self, seconds: float, worth: float = WORTH_SPLITTING) -> Iterator["PlannedBank"]:
        memory = GPU_BANK_BYTES if self.family.gpu else BANK_BYTES
        parts = split(self.family, seconds / self.scale / self.left, memory, worth)
        return (self._replace(family=bank) for bank in parts)


Dealt = tuple[int, PlannedBank, float]  # a shard, a bank for it, and the seconds that this adds


def banks_for(pieces: list[PlannedBank], slots: int) -> list[PlannedBank]:
    """Split the settings into banks of the size that ends soonest: small ones balance well, but share less."""

    def end(banks: list[PlannedBank]) -> float:
        loads = [0.0] * slots
        seconds = sorted((bank.seconds for bank in banks), reverse=True)
        for length in seconds:
            heapq.heapreplace(loads, loads[0] + length)
        return max(loads) + OVERRUN * max(seconds, default=0) * (1 - 1 / slots) + THRIFT * sum(seconds) / slots

    each = sum(piece.seconds for piece in pieces) / slots * 1.001
    limits = sorted({min(max(each / count, SHORTEST), LONGEST) for count in BANKS_PER_SLOT})
    candidates = [[bank for piece in pieces for bank in piece.banks(limit)] for limit in limits]
    banks = sorted(min(candidates, key=end), key=lambda bank: -bank.seconds)
    halved = slots if 1 < slots <= len(banks) / 3 else 0  # the last ones, so that few slots idle at the end
    whole = len(banks) - halved
    halves = [half for bank in banks[whole:] for half in bank.banks(max(0.9 * bank.seconds, SHORTEST))]
    return banks[:whole] + halves


def spread_over_shards(pieces: list[PlannedBank], count: int) -> list[Dealt]:
    """Share the pieces out."""
    return _with_none_empty(_deal(pieces, count), count)


def _with_none_empty(dealt: list[Dealt], count: int) -> list[Dealt]:
    """Give each empty shard half of the longest bank that halving shortens at all, or else a bank of a fuller shard."""
    banks_in = Counter(shard for shard, *_ in dealt)
    empty = deque(shard for shard in range(count) if shard not in banks_in)
    longest = [(-bank.seconds, i) for i, (_, bank, _) in enumerate(dealt)]
    heapq.heapify(longest)
    while empty and longest:
        _, i = heapq.heappop(longest)
        shard, bank, added = dealt[i]
        halves = [bank._replace(family=half) for half in halve(bank.family, ANY_GAIN)]
        if len(halves) == 1:
            if banks_in[shard] > 1:
                banks_in[shard] -= 1
                dealt[i] = empty.popleft(), bank, bank.seconds
            continue
        moved, kept = sorted(halves, key=lambda half: half.shared_seconds)
        dealt[i] = shard, kept, added - bank.seconds + kept.seconds
        dealt.append((empty.popleft(), moved, moved.seconds))
        heapq.heappush(longest, (-kept.seconds, i))
        heapq.heappush(longest, (-moved.seconds, len(dealt) - 1))
    return dealt


def _deal(pieces: list[PlannedBank], count: int) -> list[Dealt]:
    """The way of sharing the pieces out that ends soonest, and wastes little.

    Work that would be costly to repeat is cut into as few banks as can be, each a whole shard. The rest is mixed, so
    that errors in the estimates cancel.
    """
    low = sum(piece.seconds for piece in pieces) / count
    large = list[PlannedBank]()
    small = list[PlannedBank]()
    for piece in pieces:
        costly = piece.family.group_starts.sum() == 1 and piece.shared_seconds > SLIGHT * low
        if costly and piece.seconds > low:
            large.append(piece)
        else:
            small.append(piece)

    def end(dealt: list[Dealt]) -> float:
        loads = np.bincount([shard for shard, *_ in dealt], [added for *_, added in dealt])
        return loads.max() + THRIFT * loads.sum() / count

    best = list(_mix(pieces, count))
    if not large:
        return best
    for limit in np.geomspace(low, end(best) / (1 + THRIFT), SHARD_TRIALS):
        whole, rest = _fill(large, limit)
        if 0 < len(whole) < count:
            mixed = _mix([*small, *rest], count - len(whole))
            dealt = [(shard, bank, bank.seconds) for shard, bank in enumerate(whole)]
            best = min(best, dealt + [(len(whole) + shard, bank, added) for shard, bank, added in mixed], key=end)
    return best


def _fill(pieces: list[PlannedBank], seconds: float) -> tuple[list[PlannedBank], list[PlannedBank]]:
    """Banks of just so many seconds from the start of each piece, and what is left of the pieces."""
    filled = []
    left = []
    for piece in pieces:
        cost = seconds / piece.scale / piece.left
        family = piece.family
        while True:
            at = family.fitting(cost)
            if not 0 < at < len(family):
                break
            if family[:at].cost < (1 - SLIGHT) * cost or family.costs[:at, 0].sum() < 2 * SLIGHT * cost:
                break  # the shard would be left part empty, or would do little but repeat others
            filled.append(piece._replace(family=family[:at]))
            family = family[at:]
        left.append(piece._replace(family=family))
    return filled, left


def _mix(pieces: list[PlannedBank], count: int) -> Iterator[Dealt]:
    """Deal banks out to shards, the longest first to the shard that has least.

    Banks of one piece that meet in a shard share work again.
    """
    banks: list[tuple[float, int, int, PlannedBank]] = []
    loads = [(0.0, index) for index in range(count)]
    order = itertools.count()
    undivided = [piece.family.group_starts.sum() == 1 for piece in pieces]
    paid: dict[tuple[int, int], float] = defaultdict(float)  # for shared work, by shard and piece

    def add(new: list[PlannedBank], origin: int) -> float:
        for bank in new:
            heapq.heappush(banks, (-bank.seconds, next(order), origin, bank))
        return sum(bank.seconds for bank in new)

    limit = sum(piece.seconds for piece in pieces) / (count * max(BANKS_PER_SLOT))
    total = 0.0
    for origin, piece in enumerate(pieces):
        costly_to_cut = undivided[origin] and piece.shared_seconds > limit
        total += add(list(piece.banks(math.inf if costly_to_cut else limit)), origin)
    while banks:
        load, index = loads[0]
        *_, origin, bank = heapq.heappop(banks)
        shared = bank.shared_seconds if undivided[origin] else 0.0
        added = bank.seconds - min(shared, paid[index, origin])
        overfull = load + added > SHARD_SLACK * total / count  # then even a costly cut is worth it
        halves = list(bank.banks(0.99 * bank.seconds, worth=0.9)) if overfull else []
        if len(halves) > 1:
            total += add(halves, origin) - bank.seconds
        else:
            total = total + added - bank.seconds
            paid[index, origin] = max(shared, paid[index, origin])
            heapq.heapreplace(loads, (load + added, index))
            yield index, bank, added

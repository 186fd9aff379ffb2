"""The committee's accuracy beside its voters', and its cost beside theirs and that of MOA's SRP with 100 members."""

import lzma
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.measure import arguments
from benchmarks.peers import moa
from grids.grid import as_grid
from grids.partition import families
from learners.bank import Bank, Chunk
from learners.committee.classes import ClassCommittees
from learners.committee.voters import default_voters
from learners.panel import Panel
from learners.registry import learner_of
from orchestrator.evaluation.loop import Evaluation
from orchestrator.evaluation.schedule import Schedule
from orchestrator.store.migrations.committees import first_voters
from orchestrator.streams import StreamData
from streamsweep import Grid, Stream

# The defaults were chosen on these, with only 50,000 rows of Poker and 100,000 of Airlines.
CHOSEN_ON = {
    "Covertype": "streams/covtypeNorm.arff.xz",
    "Hyperplane": "moa/HYP1.arff.gz",
    "ELEC": "streams/elecNormNew.arff.xz",
    "Poker": "streams/poker-lsn.arff.xz",
    "Outdoor": "streams/outdoor.csv.xz",
    "Bank": "streams/bank-additional-full.csv.xz",
    "Segment": "streams/segment.arff.xz",
    "RBF, drifting": "moa/RBFD.arff.gz",
    "LED": "moa/LED1.arff.gz",
    "SEA": "moa/SEA.arff.gz",
    "Moons, swapped": "drift/moons_swap.csv.gz",
    "Gas": "streams/gas_drift_batches1-6.libsvm.xz",
    "Ozone": "streams/ozone.arff.xz",
    "Airlines": "streams/airlines.csv.xz",
    "Weather": "streams/weather.csv.xz",
    "Keystroke": "streams/keystroke.arff.xz",
    "Hyperplane, short": "drift/hyperplane.csv.gz",
}
HELD_OUT = {
    "Power supply": "streams/powersupply.arff.xz",
    "Shuttle": "streams/shuttle.csv.xz",
    "Digits": "streams/optdigits.arff.xz",
    "RBF": "moa/RBF1.arff.gz",
    "Moons, jumping": "drift/moons_jump.csv.gz",
}
CONDITIONS: dict[str, dict[str, Any]] = {"all": {}, "few": {"labelled": 0.1}, "late": {"delay": 100}}


FIRST_ROWS = 20_000  # for few and late labels, and beside the rivals
FIRST_COMMITTEE = Grid("committee", voters=first_voters(True), blend="simple")
RIVALS = Grid("arf", members=100) + Grid("srp", members=100) + Grid("refit")


class Witnessed(ClassCommittees):
    """Keeps its voters' answers, which are those that they give alone, and their chances of the second class."""

    answers: list[np.ndarray]
    chances: list[np.ndarray]

    def collect_votes(self, chunk: Chunk) -> tuple[np.ndarray, ...]:
        shares, named = super().collect_votes(chunk)
        self.answers.append(named[chunk.asked])
        self.chances.append(shares[chunk.asked, :, 1])
        return shares, named


def scored(bank: Bank, data: StreamData, condition: dict[str, Any]) -> np.ndarray:
    """Each row's probabilities, as rows by classes by settings."""
    evaluation = Evaluation(bank, data, Schedule(data.rows, 0, periods=1, **condition))
    found = []
    evaluation.probabilities = True
    evaluation.listen = lambda events, rows, forecast: found.append(forecast.probabilities[events.asked])
    while not evaluation.done:
        evaluation.step()
    return np.concatenate(found)


def accuracies(probabilities: np.ndarray, y: np.ndarray) -> np.ndarray:
    return 100 * (probabilities.argmax(axis=1) == y[:, None]).mean(axis=0)


def log_losses(probabilities: np.ndarray, y: np.ndarray) -> np.ndarray:
    return -np.log(np.maximum(probabilities[np.arange(len(y)), y], 1e-15)).mean(axis=0)


def figures(data: StreamData, condition: dict[str, Any]) -> dict[str, float]:
    bank = Witnessed(Grid("committee", lagged=[True, False]).settings(), data.schema, 0)
    bank.answers = []
    bank.chances = []
    y = np.array(data.y)
    probabilities = scored(bank, data, condition)
    lagged, plain = accuracies(probabilities, y)
    right = 100 * (np.concatenate(bank.answers) == y[:, None]).mean(axis=0)
    found = {
        "committee": lagged,
        "no lags": plain,
        "best voter": right.max(),
        "no-change": right[bank.voters.index({"learner": "no-change"})],
        "log loss": log_losses(probabilities, y)[0],
        "log loss on the first rows": log_losses(probabilities[:FIRST_ROWS], y[:FIRST_ROWS])[0],
    }
    if len(data.schema.classes) == 2 and not 0.2 < y.mean() < 0.8:
        found["AUC"] = roc_auc_score(y, probabilities[:, 1, 0])
        found["best voter's AUC"] = max(roc_auc_score(y, chances) for chances in np.concatenate(bank.chances).T)
    return found


def print_accuracy(part: str, name: str, path: Path) -> None:
    data = Stream(path, rows=None if part == "all" else FIRST_ROWS).load()
    if part == "rivals":
        losses = log_losses(scored(Panel(RIVALS.settings(), data.schema, 0), data, {}), np.array(data.y))
        print(f"{name}: log loss of arf and srp of 100, and of refit: {losses.round(4)}", flush=True)
        return
    found = figures(data, CONDITIONS[part])
    print(f"{name}, {part}: {', '.join(f'{key} {value:.4g}' for key, value in found.items())}", flush=True)


def seconds(grid: Grid, data: StreamData, rows: int) -> float:
    settings = grid.settings()
    began = time.process_time()
    for own in ([settings[i] for i in family.members] for family in families(settings, data.schema)):
        evaluation = Evaluation(learner_of(own[0]).build(own, data.schema, 0), data, Schedule(rows, 0))
        while not evaluation.done:
            evaluation.step()
    return time.process_time() - began


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--moa", help="the path of moa.jar")
    parser.add_argument("--stream", action="append", choices=[*CHOSEN_ON, *HELD_OUT], help="only these")
    parser.add_argument("parts", nargs="*", default=[*CONDITIONS, "rivals", "speed"])
    options = parser.parse_args()
    streams = CHOSEN_ON | HELD_OUT
    for part in (part for part in options.parts if part != "speed"):
        for name in options.stream or streams:
            print_accuracy(part, name, options.data / streams[name])
    if "speed" in options.parts:
        path = options.data / CHOSEN_ON["ELEC"]
        data = Stream(path).load()
        grids = (Grid("committee"), as_grid(default_voters()))
        rows = len(data.y)
        seconds(sum(grids[1:], grids[0]), data, 300)  # compiles
        pairs = [[seconds(grid, data, rows) for grid in grids] for _ in range(3)]
        own, voters = map(statistics.median, zip(*pairs, strict=True))
        print(f"ELEC: {own:.1f} s, which is {own / voters:.2f} times its voters' {voters:.1f} s", flush=True)
        first = statistics.median(seconds(FIRST_COMMITTEE, data, rows) for _ in range(3))
        print(f"That is {own / first:.2f} times the {first:.1f} s of 0.2.0's voters and blend", flush=True)
        short, long = (seconds(grids[0], Stream.generate("rbf", rows=n).load(), n) for n in (40_000, 400_000))
        print(f"400,000 rows of rbf take {long / short:.1f} times as long as 40,000", flush=True)
        if options.moa:
            with tempfile.TemporaryDirectory() as scratch:
                arff = Path(scratch, "stream.arff")
                arff.write_bytes(lzma.decompress(path.read_bytes()))
                peer = moa(options.moa, "(meta.StreamingRandomPatches -s 100)", arff, rows) * rows / 1e6
            print(f"MOA's SRP with 100 members: {peer:.0f} s, or {peer / own:.0f} times as long")


if __name__ == "__main__":
    main()

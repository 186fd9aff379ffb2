"""The ELM family against other learners, with few labels. Prints the table of docs/elm.md."""

import tomllib

from benchmarks.measure import ROOT, arguments
from streamsweep import run

LEARNERS = ["fp-elm", "ssoe-fp-elm", "lb-ht", "arf", "rpl"]
SHARES = [0.01, 0.1, 1]
BOTH = ["accuracy", "balanced_accuracy"]
METRICS = {"swaps": BOTH[:1], "rbf-drift": BOTH[:1], "rare": BOTH, "shuttle": BOTH[1:], "weather": BOTH}


def main() -> None:
    data = arguments(__doc__).parse_args().data / "streams"
    streams = tomllib.loads((ROOT / "examples/few-labels.toml").read_text("utf-8"))["streams"]
    streams |= {name: {"path": data / f"{name}.csv.xz", "labelled": SHARES} for name in ("shuttle", "weather")}
    results = run(streams, LEARNERS, seeds=range(3), device="cpu", progress=False)
    print(f"| Stream and metric | {' | '.join(LEARNERS)} |")
    for name, metrics in METRICS.items():
        for metric in metrics:
            scores = results[metric].sel(stream=[f"{name} labelled={share}" for share in SHARES]).mean("seed")
            cells = (" / ".join(f"{100 * score:.1f}" for score in column) for column in scores.values.T)
            print(f"| {name}, {metric} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()

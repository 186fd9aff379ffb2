"""Measure every published figure, or those of the named benchmarks. It takes several hours on two idle cores."""

import subprocess
import sys

from benchmarks.measure import ROOT, arguments, hardware
from cluster.gpus import find_gpus

BENCHMARKS = (
    *("start_up", "kernel", "paper_grid", "halving", "peers", "tree_grid", "elm", "limits", "reading", "planning"),
    *("soak", "analysis", "growing", "live", "committee", "adaptive", "elm_experiments", "few_labels", "paper_tables"),
    *("regression_peers", "regression_committee", "single_rows", "raw_tables", "wide_trees", "scale", "gpu"),
)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--moa", help="the path of moa.jar; see peers.py")
    parser.add_argument("--python", help="a Python with river and samlb")
    parser.add_argument("names", nargs="*", default=BENCHMARKS, help=f"any of {', '.join(BENCHMARKS)}")
    given = parser.parse_args()
    failed = []
    unknown = set(given.names) - set(BENCHMARKS)
    if unknown:
        parser.error(f"there is no benchmark {min(unknown)!r}; choose from {', '.join(BENCHMARKS)}")
    needs = {"peers": ("moa", "python"), "committee": ("moa",), "paper_tables": ("moa",), "regression_peers": ("moa",)}
    needs |= dict.fromkeys(("wide_trees", "regression_committee"), ("moa",))
    print(hardware())
    for name in given.names:
        print(f"\n== {name}", flush=True)
        if name == "gpu" and given.names is BENCHMARKS and not (gpus := find_gpus()).devices:
            print(f"Skipped: {gpus.why_none}.")
            continue
        peers = [f"--{peer}={path}" for peer in needs.get(name, ()) if (path := getattr(given, peer))]
        command = [sys.executable, "-m", f"benchmarks.{name}", f"--data={given.data}", *peers]
        if subprocess.run(command, cwd=ROOT).returncode:
            failed.append(name)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()

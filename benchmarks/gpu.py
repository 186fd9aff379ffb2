"""The paper's grid on one GPU, beside one CPU core, on generated streams with the shapes of ELEC and Covertype."""

import time
import tomllib

import numpy as np

from benchmarks.measure import PAPER_GRID, arguments, hardware
from cluster.gpus import find_gpus
from cluster.local import local_client
from orchestrator.evaluation.selfcheck import self_check
from streamsweep import Stream, run

# Rows, inputs once one-hot, classes, and the seconds that the paper needed for one setting.
SHAPES = {"ELEC": (45_312, 14, 2, 1.2), "Covertype": (581_012, 54, 7, 32.0)}
CPU_ROWS = 2400  # the CPU's time is scaled up from these


def stream(rows: int, inputs: int, classes: int) -> Stream:
    random = np.random.default_rng(0)
    y = random.integers(classes, size=rows)
    return Stream.from_arrays(random.normal(size=(classes, inputs))[y] / 2 + random.normal(size=(rows, inputs)), y)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES), help=" or ".join(SHAPES))
    shapes, gpus = parser.parse_args().shapes, find_gpus()
    if not gpus.devices:
        raise SystemExit(f"No GPU: {gpus.why_none}.")
    grid = tomllib.loads(PAPER_GRID.read_text())["grid"]
    with local_client(0, gpus.devices[:1]) as client:
        print(f"{client.submit(self_check, []).result()}; {hardware()}")
        run(stream(100, 2, 2), grid, client=client, device="gpu", progress=False)  # compiles
        for name in shapes:
            rows, inputs, classes, paper = SHAPES[name]
            data, began = stream(rows, inputs, classes), time.perf_counter()
            gpu = run(data, grid, client=client, device="gpu", progress=False).seconds.sum().item()
            whole = time.perf_counter() - began
            sample = run(stream(CPU_ROWS, inputs, classes), grid, workers=0, device="cpu", progress=False)
            cpu = sample.seconds.sum().item() * rows / CPU_ROWS
            print(
                f"{name}: banks {gpu:.2f} s, whole run {whole:.1f} s; {cpu / gpu:.0f} times one core ({cpu:.0f} s);"
                f" the paper took {paper} s for one setting"
            )


if __name__ == "__main__":
    main()

"""The table of `streamsweep doctor --benchmark`: a GPU beside this machine's cores."""

from benchmarks.measure import arguments
from orchestrator.cli.doctor import doctor

if __name__ == "__main__":
    arguments(__doc__).parse_args()
    doctor(benchmark=True)

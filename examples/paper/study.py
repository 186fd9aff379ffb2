"""A paper's experiments: a new method, its ablation and four rivals, on six streams whose labels come late.

`python study.py` runs what runs/ lacks, and writes every table and figure to out/. Then run `pdflatex paper` twice.
"""

from pathlib import Path

from method import TrustedNeighbours

from streamsweep import Grid, Stream, plots, rank, run, with_look

OURS = ["ours", "no relevance", "no trust", "no eviction"]
RIVALS = ["hat", "arf", "srp", "sam-knn"]
NAMES = {  # in the order that every table and figure has
    "ours": "TNN",
    "no relevance": "no relevance",
    "no trust": "no trust",
    "no eviction": "no eviction",
    "hat": "HAT",
    "arf": "ARF",
    "srp": "SRP",
    "sam-knn": "SAM-kNN",
    "sea-abrupt": "SEA-a",
    "agrawal-gradual": "AGR-g",
    "led-abrupt": "LED-a",
    "moons": "Moons",
    "rbf-fast": "RBF-f",
    "hyperplane": "HYP",
    "kappa_t": "temporal kappa",
    "seconds": "time",
    "model_bytes": "size",
    "drift_recovery": "recovery",
}


def experiments(rows=4000, seeds=5, workers=None):
    late = {"rows": rows, "delay": 50}
    streams = {name: Stream.generate(name, **late) for name in ("sea-abrupt", "agrawal-gradual", "led-abrupt")}
    streams["moons"] = Stream.generate("moons", swaps=[rows // 3, 2 * rows // 3], noise=0.25, **late)
    streams["rbf-fast"] = Stream.generate("rbf-fast", **late)
    streams["hyperplane"] = Stream.generate("hyperplane", drift_speed=0.01, drift_features=10, **late)

    tuned = {"k": [3, 9, 27], "distance": ["manhattan", "euclidean"]}  # alike for each variant
    grid = Grid(TrustedNeighbours, **tuned).named("ours")
    for part in "relevance", "trust", "eviction":
        grid += Grid(TrustedNeighbours, **tuned, **{part: False}).named(f"no {part}")
    grid += Grid("hat", grace_period=[50, 200]) + Grid("arf") + Grid("srp") + Grid("sam-knn")

    results = run(streams, grid, seeds=range(seeds), periods=40, out="runs/paper", workers=workers)
    return with_look(results, names=NAMES)


def write_tables(results, out):
    def write(name, ranking, caption, **options):
        latex = ranking.render("latex", across=True, caption=caption, label=f"tab:{name}", **options)
        (out / f"{name}.tex").write_text(latex, "utf-8")

    everyone = rank(results, by="learner")
    write("data-sets", everyone, "The data sets.", table="data-sets")
    write("accuracy", everyone, "Accuracy (%) and rank of all learners.", reference="ours")
    write(
        "ablation",
        everyone,
        "Accuracy (%) of TNN, and its change without each part.",
        table="ablation",
        reference="ours",
    )

    # Accuracy chooses the settings once, and all other figures are those of the same settings.
    main = ["ours", *RIVALS]
    costs = rank(results, by="learner", learners=main, report=["kappa_t", "seconds", "model_bytes"])
    write("summary", costs, "Means over the six data sets.", table="combined")
    write("time", costs, "CPU time of a run.", table="seconds", deviations=False)
    write("settings", costs, "The chosen settings.", table="settings")

    drifting = {"data_set": ["sea-abrupt", "agrawal-gradual", "led-abrupt", "moons"]}
    recovery = rank(results, by="learner", learners=main, report="drift_recovery", where=drifting)
    caption = "Rows after a drift until accuracy is within 5 points of the best setting's."
    write("recovery", recovery, caption, table="drift_recovery", ranks=False, digits=0)


def draw_figures(results, out):
    main = ["ours", *RIVALS]
    full = 4.75  # inches, which an article's text has room for
    half = 2.35
    figures = {
        "nemenyi": (plots.critical_difference(results), full),
        "wilcoxon": (plots.critical_difference(results, learners=main, test="wilcoxon"), full),
        "over-time": (plots.over_time(results, "moons", learners=["ours", "hat", "sam-knn"]), full),
        "ablation": (plots.ablation(results, "ours", learners=OURS), full),
        "k": (plots.sensitivity(results, "k", learner="ours"), half),
        "distance": (plots.sensitivity(results, "distance", learner="ours"), half),
        "pareto": (plots.pareto(results, "rbf-fast", learners=main), full),
    }
    for name, (figure, width) in figures.items():
        plots.save(figure, out / f"{name}.pdf", width=width)


def main(**size):
    results = experiments(**size)
    out = Path("out")
    out.mkdir(exist_ok=True)
    write_tables(results, out)
    draw_figures(results, out)


if __name__ == "__main__":
    main()

"""Every scorer and metric, by name.

To add a scorer:

1. Write a `Tally`, whose `add` sums a forecast into arrays with the settings as their first axis. Those are stored in
   parts and checkpoints. Name those with an axis of bins in `binned`, and a growing stream will lengthen them. One
   whose name starts with `shared_` has no axis of settings, and `gather_shared` makes variables of the stream from it.
2. Write the `Scorer`: its `metrics`, the `variables` that each cell gets, and `gather`, which computes those from the
   arrays. `Bins` adds bins up to periods.
3. Give each metric a `Pooling`, or it can be ranked only in hindsight. `MeanOverRows` needs just `period_<metric>`,
   which a task's default metric must have in any case.
4. `register` it here, and name it in a task's `scorers` or `optional_scorers`. An optional one also has an `option`
   (its `Param`), a `witness` (a metric that shows it has run), and a keyword of `run`.
"""

from learners.errors import InputError, suggest
from learners.tasks import Task
from orchestrator.evaluation.scoring.classes import ClassScorer
from orchestrator.evaluation.scoring.errors import ErrorScorer
from orchestrator.evaluation.scoring.intervals import IntervalScorer
from orchestrator.evaluation.scoring.metric import SIZES, TIMES, MeanOverRows, Metric, cost
from orchestrator.evaluation.scoring.probabilities import ProbabilityScorer
from orchestrator.evaluation.scoring.scorer import Scorer

ECHO_ROWS = 1000  # after a detection, in which further alarms belong to it

SCORERS: dict[str, Scorer] = {}
METRICS: dict[str, Metric] = {  # those of every task come first
    "model_bytes": cost("size of the setting's state at the end", SIZES),
    "seconds": cost("the setting's share of its bank's time", TIMES),
    "drift_recovery": cost("rows after a drift until accuracy is within 5 points of the best setting's, or MAE 20%"),
    "drift_detection_delay": cost("rows after a drift until the first alarm"),
    "missed_drifts": cost("drifts with no alarm before the next one"),
    "false_alarms": cost(f"alarms before the first drift, or more than {ECHO_ROWS} rows after a detection"),
}
OWN_METRICS: dict[str, Metric] = {}  # that users have defined


def register(scorer: Scorer) -> None:
    """Make a scorer and its metrics known by their names."""
    SCORERS[scorer.name] = scorer
    METRICS.update(scorer.metrics)


register(ClassScorer())
register(ProbabilityScorer())
register(ErrorScorer())
register(IntervalScorer())


def optional_scorers() -> list[Scorer]:
    """Those that run only if a sweep asks for them."""
    return [scorer for scorer in SCORERS.values() if scorer.option]


def metric_named(name: str) -> Metric:
    """The table's entry, or one for a variable that a user has added to the results."""
    return METRICS.get(name) or OWN_METRICS.get(name) or Metric(name, MeanOverRows(name), fraction=False)


def scorer_of(metric: str) -> Scorer | None:
    return next((scorer for scorer in SCORERS.values() if metric in scorer.metrics), None)


def check_metric(metric: str, task: Task, scorers: tuple[str, ...]) -> None:
    """Refuse a metric that a run of this task with these scorers would not give."""
    scorer = scorer_of(metric)
    if scorer and scorer.name not in scorers and scorer.name in task.optional_scorers:
        raise InputError(f"{metric} needs {scorer.name}. Set {scorer.request} under [evaluation].")
    if metric not in METRICS or (scorer and scorer.name not in scorers):
        absent = {name for other in SCORERS.values() if other.name not in scorers for name in other.metrics}
        given = [name for name in METRICS if name not in absent]
        where = f" in {task.name}" if scorer else ""
        raise InputError(f"There is no metric {metric!r}{where}. {suggest(metric, given)}")

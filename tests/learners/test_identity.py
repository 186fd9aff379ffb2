"""A stored cell of a user's learner is reused only if a fresh run would give the same."""

import collections
import ctypes
import dataclasses
import importlib
import logging
import re
import sys
import threading
import types
from functools import lru_cache, partial

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import SGDClassifier

from grids.identity import setting_key
from streamsweep import Grid, InputError, Model, Stream, predictions, rank
from tests.learners.test_plugins import quick
from tests.support import command, setting

RULE = "def rule(x):\n    return int(x['a'] > {cut})\n"
LEARNER = """{top}
class Mine:
    def learn_one(self, x, y): pass
    def predict_one(self, x):
        {body}  {comment}
"""
FILES = {
    "deep.py": RULE,
    "helper.py": "import deep\ndef via(x): return deep.rule(x)\n",
    "box/__init__.py": "",
    "box/rules.py": RULE,
    "box/front.py": "def via(x):\n    from . import rules\n    return rules.rule(x)\n",
    "spaced/rules.py": RULE,
}


@pytest.mark.parametrize(
    ("top", "body"),
    [
        ("import helper", "return helper.via(x)"),
        ("import box.rules", "return box.rules.rule(x)"),
        ("from box import front", "return front.via(x)"),
        ("", "import deep; return deep.rule(x)"),
        ("", "from spaced.rules import rule; return rule(x)"),
        ("import importlib", "return importlib.import_module('de' + 'ep').rule(x)"),
    ],
)
def test_an_edit_to_any_file_that_it_can_reach_changes_the_cell_and_a_comment_does_not(
    tmp_path, monkeypatch, top, body
):
    def key(cut, comment=""):
        for name, text in (FILES | {"mine.py": LEARNER}).items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(comment + "\n" + text.format(cut=cut, top=top, body=body, comment=comment))
        importlib.invalidate_caches()
        try:
            return setting_key(setting("mine:Mine"))
        finally:
            for name in [name for name in sys.modules if re.match(r"(mine|deep|helper|box|spaced)\b", name)]:
                del sys.modules[name]

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    assert key(90) == key(90, "# a remark") != key(50)


@dataclasses.dataclass
class Frozen:
    cut: int

    def method(self):
        return self.cut


class Slotted:
    __slots__ = ("cut",)

    def __init__(self, cut):
        self.cut = cut


def in_a_notebook(value):
    space = {"__name__": "__main__", "VALUE": value, "LOG": logging.getLogger("mine"), "LOCK": threading.Lock()}
    exec(LEARNER.format(top="", body="return VALUE, LOG, LOCK", comment=""), space)
    return space["Mine"]


def own_module(cut):
    module = types.ModuleType("own_settings")
    module.VALUE = cut
    return module


@pytest.mark.parametrize(
    "make",
    [
        lambda cut: types.SimpleNamespace(cut=cut),
        Frozen,
        Slotted,
        lambda cut: Frozen(cut).method,
        lambda cut: partial(max, cut),
        lambda cut: lru_cache(lambda: cut),
        lambda cut: np.vectorize(lambda x: x > cut),
        lambda cut: collections.deque(maxlen=cut),
        lambda cut: pd.Series([cut]),
        lambda cut: re.compile("a" * cut),
        lambda cut: [[1] * cut, [1] * (5 - cut)],
        lambda cut: np.zeros(6).reshape(cut, -1),
        lambda cut: {frozenset([cut, "a"])},
        own_module,
    ],
)
def test_any_value_that_it_can_reach_counts(make):
    first, again, changed = (setting_key(setting(in_a_notebook(make(cut)))) for cut in (2, 2, 3))
    assert first == again != changed


def test_a_value_that_cannot_be_looked_into_always_runs_again():
    learner = in_a_notebook(ctypes.pointer(ctypes.c_int(2)))
    assert setting_key(setting(learner)) != setting_key(setting(learner))


@pytest.mark.parametrize(
    "body", ["return globals()['VALUE']", "return eval('VALUE')", "import sys; sys.path.append('x'); import extra"]
)
def test_code_that_does_not_name_what_it_reaches_always_runs_again(body):
    space = {"__name__": "__main__", "VALUE": 1}
    exec(LEARNER.format(top="", body=body, comment=""), space)
    assert setting_key(setting(space["Mine"])) != setting_key(setting(space["Mine"]))


def test_a_module_that_a_method_imports_counts_as_it_is_in_memory(tmp_path, monkeypatch):
    (tmp_path / "late_settings.py").write_text("CUT = 2")
    monkeypatch.syspath_prepend(tmp_path)
    space = {"__name__": "__main__"}
    exec(LEARNER.format(top="", body="import late_settings; return late_settings.CUT", comment=""), space)
    before_import = setting_key(setting(space["Mine"]))
    module = importlib.import_module("late_settings")
    after_import = setting_key(setting(space["Mine"]))
    module.CUT = 7
    assert before_import == after_import != setting_key(setting(space["Mine"]))
    del sys.modules["late_settings"]


@pytest.mark.parametrize("nested", [False, True])
def test_a_nested_parameter_whose_best_value_ends_its_axis_is_ranked(nested):
    linear_model = pytest.importorskip("river.linear_model")
    grid = Grid(linear_model.LogisticRegression(), optimizer__lr=[1e-5, 1e-3, 0.1])
    results = quick(Stream.generate("hyperplane", rows=600), Grid("drift-reset", base=grid) if nested else grid)
    assert any("optimizer__lr=0.1" in warning for warning in rank(results, select="hindsight").warnings)


def test_a_change_after_the_grid_was_made_counts_too(tmp_path):
    space = {"__name__": "__main__", "SETTINGS": types.SimpleNamespace(answer=0)}
    exec(LEARNER.format(top="", body="return SETTINGS.answer", comment=""), space)
    grid, stream = Grid(space["Mine"]), Stream.from_arrays(np.zeros((10, 1)), [1] + [0] * 9)
    before = quick(stream, grid, out=tmp_path).accuracy.item()
    space["SETTINGS"].answer = 1
    assert (before, quick(stream, grid, out=tmp_path).accuracy.item()) == (0.9, 0.1)


def test_a_wrapped_statistic_a_partial_and_a_numpy_number_are_part_of_an_estimator():
    pytest.importorskip("river")
    from river import compose, feature_extraction, linear_model, optim, stats, utils

    def window(size):
        return feature_extraction.TargetAgg("site", utils.Rolling(stats.Mean, size)) | linear_model.LogisticRegression()

    def pick(n):
        step = compose.FuncTransformer(partial(max, n))
        return compose.Pipeline(("pick", step), linear_model.LogisticRegression())

    def start(weight):
        return linear_model.LogisticRegression(initializer=optim.initializers.Constant(weight))

    for make in window, pick, start, lambda n: SGDClassifier(alpha=np.float32(n)):
        first, again, changed = (setting_key(setting(make(n))) for n in (1, 1, 40))
        assert first == again != changed
    assert quick(Stream.generate("sea", rows=50), Grid(start(0.5))).status.item() == "ok"


def skewed(rare, common):
    random = np.random.default_rng(0)
    x = random.normal(size=(150, 1))
    return x, np.where(x[:, 0] + random.normal(size=150) > 1.5, rare, common)


def test_a_union_keeps_each_estimator_with_its_own_parameters():
    plain, weighted = SGDClassifier(), SGDClassifier(loss="log_loss", penalty=None, random_state=3)
    stream, grids = Stream.from_arrays(*skewed(1, 0)), [Grid(plain), Grid(weighted)]
    apart = [quick(stream, grid, periods=30).period_hits[:, 0] for grid in grids]
    for order in 1, -1:
        together = quick(stream, sum(grids[::order]), periods=30).period_hits
        for config, alone in enumerate(apart[::order]):
            np.testing.assert_array_equal(together[:, config], alone)
        settings = [grid.settings()[0] for grid in grids[::order]]
        assert Grid("committee", voters=sum(grids[::order])).settings()[0]["voters"] == settings
        assert [one["base"] for one in Grid("drift-reset", base=[plain, weighted][::order]).settings()] == settings


@pytest.mark.parametrize(("rare", "common"), [(1, 2), (1, -1), ("fraud", "ok"), (True, False)])
def test_scikit_learns_estimators_get_the_labels_as_the_data_spells_them(rare, common):
    (x, y), model = skewed(rare, common), SGDClassifier(loss="log_loss", class_weight={rare: 10}, random_state=0)
    plain, expected = clone(model), []
    for t in range(len(y)):
        expected += [plain.predict_proba(x[t : t + 1])[0, plain.classes_.tolist().index(rare)]] if t else []
        plain.partial_fit(x[t : t + 1], y[t : t + 1], classes=[rare, common])
    stream = Stream.from_arrays(x, y, classes=[common, rare])
    found = predictions(quick(stream, Grid(model)), data=stream)
    np.testing.assert_allclose(found[f"p_{str(rare).lower()}"][1:], expected, atol=1e-12)


def test_rivers_samplers_take_shares_by_label_around_any_learner():
    pytest.importorskip("river")
    from river import imblearn, linear_model, naive_bayes

    stream = Stream.from_arrays(*skewed("fraud", "ok"))
    for base in naive_bayes.GaussianNB(), linear_model.LogisticRegression():
        samplers = (imblearn.RandomOverSampler(base, {"fraud": s, "ok": 1 - s}, seed=0) for s in (0.9, 0.2))
        eager, calm = quick(stream, sum(map(Grid, samplers))).predicted.values[0, :, 0, 0]
        assert eager > 2 * calm


def test_a_users_class_keeps_positions():
    class Witness:
        def predict_one(self, x):
            return 1

        def learn_one(self, x, y):
            assert y in (0, 1)

    assert Model(Witness).test_then_train(*skewed("fraud", "ok"))[-1] == "ok"


@pytest.mark.slow
def test_results_import_no_code_unless_the_user_names_it(tmp_path):
    (tmp_path / "noisy.py").write_text(LEARNER.format(top="open('imported', 'w')", body="return 0", comment=""))
    (tmp_path / "s.toml").write_text(
        'streams.a = { generator = "sea", rows = 50 }\ngrid = [{ learner = "noisy:Mine" }]'
    )
    assert command("run", "s.toml", "--workers=0", "--out=r", cwd=tmp_path).returncode == 0
    (tmp_path / "imported").unlink()
    for verb in "predictions", "export":
        done = command(verb, "r", cwd=tmp_path)
        assert (done.returncode, "--import noisy" in done.stderr) == (2, True), done.stderr
    assert command("rank", "r", cwd=tmp_path).returncode == 0
    with pytest.raises(InputError, match="import noisy first"):
        predictions(tmp_path / "r")
    assert not (tmp_path / "imported").exists()
    assert command("predictions", "r", "--import", "noisy", cwd=tmp_path).returncode == 0

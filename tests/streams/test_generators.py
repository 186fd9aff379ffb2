import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from learners.errors import InputError
from orchestrator.streams import Stream, recipe_of
from orchestrator.streams.generators import GENERATORS
from orchestrator.streams.generators.classic import bounce

EVERY = [(name, {}) for name in GENERATORS] + [("rbf", {"drift_speed": 0.05}), ("hyperplane", {"drift_speed": 0.05})]
EVERY += [("friedman", {"drift": "gradual", "at": [100, 400], "width": 200})]


def generate(name, **options):
    return Stream.generate(name, **{"rows": 20_000, **options}).load(1)


@pytest.mark.parametrize(("name", "changes"), EVERY)
@pytest.mark.parametrize("step", [1, 7])
def test_rows_do_not_depend_on_the_block_size(name, changes, step):
    setting = {param.name: param.default for param in GENERATORS[name].params} | changes | {"rows": 1_000}
    generator = GENERATORS[name](setting, 1)
    xs, ys = zip(*(generator.draw(step) for _ in range(700 // step)), strict=True)
    longer = generate(name, rows=1_000, **changes)
    assert_array_equal(np.concatenate(xs), longer.x[:700])
    assert_array_equal(np.concatenate(ys), longer.y[:700])


@pytest.mark.parametrize("name", GENERATORS)
def test_a_generator_follows_the_seed_unless_it_has_its_own(name):
    following, fixed = Stream.generate(name, rows=50), Stream.generate(name, rows=50, seed=2)
    assert (recipe_of(following).follows_seed, recipe_of(fixed).follows_seed) == (True, False)
    assert following.load(1).content_hash != following.load(2).content_hash == fixed.load(1).content_hash


def test_bounce_equals_moving_a_step_at_a_time():
    rng = np.random.default_rng(0)
    start, step = rng.random(50), rng.random(50) / 5
    position, velocity, path = start, step, []
    for _ in range(500):
        position = position + velocity
        velocity = np.where((position < 0) | (position > 1), -velocity, velocity)
        position = position.clip(0, 1)
        path.append(position)
    assert_allclose(bounce(start, step, np.arange(1.0, 501)[:, None]), path, atol=1e-12)


def test_rbf_rows_lie_a_normal_distance_from_their_centre():
    data = generate("rbf", centres=1)
    distances = np.linalg.norm(data.x - data.x.mean(axis=0), axis=1)
    assert distances.mean() / np.sqrt((distances**2).mean()) == pytest.approx(np.sqrt(2 / np.pi), abs=0.01)
    assert len(set(data.y)) == 1


def test_rbf_centres_move_at_the_drift_speed():
    still, moving = generate("rbf", rows=10), generate("rbf", rows=10, drift_speed=1e-6)
    assert_allclose(np.linalg.norm(moving.x - still.x, axis=1), 1e-6 * np.arange(1, 11))


def test_hyperplane_is_linear_and_balanced_until_it_drifts():
    def errors_of_a_plane(data):
        plane = np.linalg.lstsq(data.x - 0.5, data.y - 0.5)[0]
        return np.mean(((data.x - 0.5) @ plane >= 0) != data.y)

    clean = generate("hyperplane", noise=0)
    assert clean.y.mean() == pytest.approx(0.5, abs=0.02)
    assert errors_of_a_plane(clean) < 0.015
    assert errors_of_a_plane(generate("hyperplane", noise=0, drift_speed=0.01, drift_features=10)) > 0.1
    assert np.mean(generate("hyperplane").y != clean.y) == pytest.approx(0.05, abs=0.006)


def test_led_shows_its_digit():
    clean, noisy = generate("led", noise=0), generate("led")
    assert {tuple(row) for row in clean.x[clean.y == 4, :7]} == {(0, 1, 1, 1, 0, 1, 0)}
    assert np.mean(noisy.x[:, :7] != clean.x[:, :7]) == pytest.approx(0.1, abs=0.005)
    assert_allclose(noisy.x[:, 7:].mean(axis=0), np.full(17, 0.5), atol=0.02)
    assert {column.categories for column in noisy.schema.columns} == {("0", "1")}


@pytest.mark.parametrize(("function", "threshold"), [(1, 8), (2, 9), (3, 7), (4, 9.5)])
def test_sea_thresholds(function, threshold):
    clean = generate("sea", function=function, noise=0)
    assert_array_equal(clean.y, clean.x[:, 0] + clean.x[:, 1] > threshold)
    assert np.mean(generate("sea", function=function).y != clean.y) == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize(
    ("function", "share"), [(1, 41 / 61), (2, 5 / 13), (3, 0.5344), (4, 5 / 13), (5, 0.4), (7, 0.48), (8, 0.97)]
)
def test_agrawal_accepts_the_expected_share(function, share):
    assert np.mean(generate("agrawal", function=function).y == 0) == pytest.approx(share, abs=0.035)


def test_agrawal_labels_people_before_it_perturbs_them():
    clean, moved = generate("agrawal", function=3, perturbation=0), generate("agrawal", function=3)
    salary, commission, age, elevel = clean.x.T[:4]
    schooled = np.select([age < 40, age < 60], [elevel <= 1, np.isin(elevel, [1, 2, 3])], elevel >= 2)
    assert_array_equal(clean.y, ~schooled)
    assert_array_equal(moved.y, clean.y)
    assert_array_equal(moved.x[:, 1] == 0, salary >= 75_000)
    assert_array_equal(commission == 0, salary >= 75_000)
    assert set(moved.x[:, 2]) == set(range(20, 81))
    assert 6_000 < np.abs(moved.x[:, 0] - salary).max() <= 6_500


def test_led_drift_exchanges_segments_with_random_bits():
    still, moved = generate("led", rows=200), generate("led-drift", rows=200, drift_features=3)
    assert_array_equal(moved.x, still.x[:, [7, 8, 9, 3, 4, 5, 6, 0, 1, 2, *range(10, 24)]])
    assert_array_equal(moved.y, still.y)


@pytest.mark.parametrize(
    ("name", "function", "rule"),
    [
        ("stagger", 1, lambda x: (x[0] == 0) & (x[1] == 0)),
        ("stagger", 2, lambda x: (x[1] == 2) | (x[2] == 0)),
        ("stagger", 3, lambda x: x[0] != 0),
        ("sine", 1, lambda x: x[1] >= np.sin(x[0])),
        ("sine", 4, lambda x: x[1] < 0.5 + 0.3 * np.sin(3 * np.pi * x[0])),
    ],
)
def test_the_rules_of_stagger_and_sine(name, function, rule):
    data = generate(name, function=function)
    assert_array_equal(data.y, rule(data.x.T))
    assert np.mean(generate(name, function=function, noise=0.2).y != data.y) == pytest.approx(0.2, abs=0.01)


def test_waveform_blends_two_waves_for_each_class():
    data = generate("waveform", irrelevant=19)
    peaks = [data.x[data.y == label].mean(axis=0)[[6, 10, 14, 30]] for label in range(3)]
    assert_allclose(peaks, [[3, 2, 3, 0], [4, 4, 1, 0], [1, 4, 4, 0]], atol=0.08)
    assert_allclose(data.x[:, 21:].std(axis=0), np.ones(19), atol=0.02)


def test_a_random_tree_labels_rows_by_as_few_tests_as_its_depth():
    stump = generate("random-tree", nominal_features=0, depth=1, classes=1_000)
    changes = [np.count_nonzero(np.diff(stump.y[np.argsort(column)])) for column in stump.x.T]
    assert sorted(changes)[0] == 1 < sorted(changes)[1]
    nominal = generate("random-tree", nominal_features=2, numeric_features=0, values=3, classes=1_000)
    assert len(np.unique(np.column_stack([nominal.x, nominal.y]), axis=0)) == len(set(nominal.y)) == 9


def test_a_standard_stream_changes_its_concept_at_each_quarter():
    data = generate("sea-abrupt", noise=0, rows=4_000)
    assert data.drifts == (1_000, 2_000, 3_000)
    assert_array_equal(data.y, data.x[:, 0] + data.x[:, 1] > np.repeat([8, 9, 8, 9.5], 1_000))
    assert Stream.generate("led-gradual").options["rows"] == Stream.generate("rbf-fast").options["rows"] == 1_000_000
    shorter = generate("sea-abrupt", noise=0, rows=2_500, every=1_000)
    assert_array_equal(shorter.y, data.y[:2_500])
    assert shorter.drifts == (1_000, 2_000)
    assert "before its drift at row 3,000" in shorter.notices[0]


def test_a_gradual_drift_follows_the_sigmoid():
    data = generate("led-gradual", noise=0, rows=40_000)  # a width of 2,000
    shows_five = data.y == 5  # whose second segment is lit. It moves at the first drift, and leaves a random bit.
    for start in range(8_000, 12_000, 1_000):
        rows = start + np.flatnonzero(shows_five[start : start + 1_000])
        chances = 1 / (1 + np.exp(-4 * (rows - 10_000) / 2_000))
        assert np.mean(data.x[rows, 1] == 0) == pytest.approx(chances.mean() / 2, abs=0.1)


def test_location_is_the_region_of_the_brightest_pixel():
    data = generate("location", side=6, regions=3, noise=0, rows=2_000)
    down, across = np.divmod(data.x.argmax(axis=1), 6)
    assert_array_equal(data.y, down // 2 * 3 + across // 2)
    assert generate("location", side=50, rows=2).x.shape == (2, 2_500)


def test_moons_swap_and_shift():
    still = generate("moons", noise=0, rows=400)
    assert_allclose(np.linalg.norm(still.x - np.outer(still.y, [1, 0.5]), axis=1), 1)
    moved = generate("moons", noise=0, rows=400, swaps=[300, 100, 999], shifts=[[100, 1, 2], [200, 0, -1]])
    assert_array_equal(moved.y != still.y, np.repeat([False, True, True, False], 100))
    assert_allclose(moved.x - still.x, np.repeat([[0, 0], [1, 2], [0, -1], [0, -1]], 100, axis=0), atol=1e-12)
    assert moved.drifts == (100, 200, 300)


@pytest.mark.parametrize(("name", "changes"), [case for case in EVERY if case[0] != "friedman"])
def test_imbalance_sets_the_share_of_the_last_class(name, changes):
    if name.endswith(("abrupt", "gradual")):
        changes = {"every": 200}  # so that the shorter stream has the same drifts
    data = generate(name, imbalance=0.05, rows=4_000, **changes)
    assert np.mean(data.y == len(data.schema.classes) - 1) == pytest.approx(0.05, abs=0.012)
    assert_array_equal(generate(name, imbalance=0.05, rows=700, **changes).x, data.x[:700])


def test_imbalance_leaves_the_concept_and_its_drift_points_alone():
    data = generate("moons", noise=0, swaps=[1_000], imbalance=[1, 9], rows=2_000)
    lower = np.isclose(np.linalg.norm(data.x - [1, 0.5], axis=1), 1)
    assert_array_equal(data.y, lower ^ (np.arange(2_000) >= 1_000))
    assert (data.drifts, data.y[1_000:].mean()) == ((1_000,), pytest.approx(0.9, abs=0.03))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("sea", {"imbalance": 10}, "the share of the last class"),
        ("sea", {"imbalance": [1, 2, 3]}, "2 classes, but imbalance has 3"),
        ("rbf", {"imbalance": 0.5, "centres": 1}, "hardly ever makes class"),
        ("random-tree", {"nominal_features": 0, "numeric_features": 0}, "has no features"),
        ("random-tree", {"values": 1_000, "numeric_features": 0}, "over 200,000 nodes. Lower depth"),
        ("moons", {"shifts": [5, 1, 1]}, r"a list of \[row, dx, dy\]"),
        ("moons", {"swaps": [0.5]}, "swaps must be a whole number"),
    ],
)
def test_bad_settings(name, options, message):
    with pytest.raises(InputError, match=message):
        generate(name, **options)

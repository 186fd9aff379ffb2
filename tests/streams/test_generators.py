import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from orchestrator.streams import Stream
from orchestrator.streams.generators import GENERATORS, bounce

EVERY = [(name, {}) for name in GENERATORS] + [("rbf", {"drift_speed": 0.05}), ("hyperplane", {"drift_speed": 0.05})]


def generate(name, **options):
    return Stream.generate(name, **{"rows": 20_000, **options}).load(1)


@pytest.mark.parametrize(("name", "changes"), EVERY)
@pytest.mark.parametrize("step", [1, 7])
def test_rows_do_not_depend_on_the_block_size(name, changes, step):
    setting = {param.name: param.default for param in GENERATORS[name].params} | changes
    generator = GENERATORS[name](setting, 1)
    xs, ys = zip(*(generator.draw(step) for _ in range(700 // step)), strict=True)
    longer = generate(name, rows=1_000, **changes)
    assert_array_equal(np.concatenate(xs), longer.x[:700])
    assert_array_equal(np.concatenate(ys), longer.y[:700])


@pytest.mark.parametrize("name", GENERATORS)
def test_a_generator_follows_the_seed_unless_it_has_its_own(name):
    following, fixed = Stream.generate(name, rows=50), Stream.generate(name, rows=50, seed=2)
    assert (following.follows_seed, fixed.follows_seed) == (True, False)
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

"""`predict MODEL -`."""

import signal
import subprocess
import sys

import numpy as np
import pytest

from orchestrator.models.error_watch import ErrorWatch
from orchestrator.models.live import Live
from orchestrator.models.trained import Trained
from streamsweep import InputError, Model, Stream
from tests.runs.support import wait_for

_VALUES = np.random.default_rng(1).random((400, 2)).round(3)
LINES = [f"k{i},{a},{'uv'[int(b > 0.5)]},{'pq'[int(a > b)] * (i % 5 > 0)}" for i, (a, b) in enumerate(_VALUES)]
HEADER = "key,a,soil,y"


@pytest.fixture
def saved(tmp_path):
    (tmp_path / "old.csv").write_text("\n".join([HEADER, *LINES[:200]]))
    (tmp_path / "new.csv").write_text("\n".join([HEADER, *LINES[200:]]))
    Model("rpl", neurons=10).partial_fit(Stream(tmp_path / "old.csv", id="key")).save(tmp_path / "m.npz")
    return tmp_path / "m.npz"


def answers(saved, lines, size=1000):
    said = []
    live = Live(Trained.load(saved), True, False, said.append)
    found = [one for at in range(0, len(lines), size) for one in live.answer(lines[at : at + size])]
    return [one and one.predicted for one in found], said


@pytest.mark.parametrize(
    "lines",
    [
        [HEADER, *LINES[200:]],
        ["KEY; A; soil; y\r", "", *(line.replace(",", ";").rstrip(";") + "\r" for line in LINES[200:])],
        [line.partition(",")[2] for line in LINES[200:]],
    ],
    ids=["plain", "semicolons", "no header"],
)
def test_rows_get_the_answers_of_a_file_however_they_are_batched(saved, lines):
    expected = ["pq".index(one) for one in Model.load(saved).test_then_train(saved.with_name("new.csv"))]
    assert answers(saved, lines) == answers(saved, lines, 1) == (expected, [])


def test_a_title_where_the_id_would_be_is_no_row(saved):
    found, said = answers(saved, ["Monthly report,,,", "Made by the shop,,,", ",,,", HEADER, *LINES[200:]])
    assert found == answers(saved, [HEADER, *LINES[200:]])[0]
    assert said == ["What stands above the header is left out."]


def test_a_bad_row_is_reported_and_changes_nothing(saved):
    bad = ["k,many,u,p", "k,inf,u,p", "k,1", 'k,"1,u,p', "k,1,u,p,extra"]
    found, said = answers(saved, [HEADER, *LINES[200:300], *bad, *LINES[300:]])
    expected = answers(saved, [HEADER, *LINES[200:]])[0]
    assert found == [*expected[:100], *[None] * len(bad), *expected[100:]]
    assert sorted(int(one.split()[1]) for one in said) == [102, 103, 104, 105, 106]
    assert "Line 102 is skipped: column 'a' holds numbers, but 'many' is not one." in said
    with pytest.raises(InputError, match="no column 'soil'"):
        answers(saved, ["key,a,y"])


def test_a_rise_of_the_error_is_told_and_noise_is_not():
    random, watch = np.random.default_rng(0), ErrorWatch()
    errors = random.random(104_000) < np.repeat([0.2, 0.5, 0.05], [100_000, 2000, 2000])
    (alarm,) = [row for row, wrong in enumerate(errors.tolist()) if watch.add(wrong)]
    assert 100_000 < alarm < 100_200


@pytest.mark.slow
def test_each_row_is_answered_at_once_and_the_model_is_saved_now_and_then_and_on_sigterm(saved):
    command = [sys.executable, "-m", "streamsweep", "predict", saved, "-", "--learn", "--save-every", "2"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as process:
        process.stdin.write(f"{HEADER}\n{LINES[200]}\n")
        assert (process.stdout.readline(), process.stdout.readline()[:5]) == ("key,prediction\n", "k200,")
        wait_for(lambda: Model.load(saved).rows == 201)
        process.stdin.write(f"{LINES[201]}\n")
        assert process.stdout.readline().startswith("k201,")
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0
    assert Model.load(saved).rows == 202


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_lines_of_id_and_label_are_feedback(saved, size):
    rows = [line.rpartition(",") for line in LINES[200:]]
    lines = [HEADER]
    model = Model.load(saved)
    expected = []
    for t, (row, _, _) in enumerate(rows):
        key, a, soil = row.split(",")
        lines.append(row)
        expected.append("pq".index(model.predict_one({"a": float(a), "soil": soil}, id=key)))
        label = rows[t - 5][2]
        if t >= 5 and label:
            lines.append(f"k{195 + t},{label}")
            model.feedback(f"k{195 + t}", label)
    found, said = answers(saved, [*lines, "nobody,p"], size)
    assert found == [*expected, None]
    assert len(said) == 1
    assert "no row waits under 'nobody'" in said[0]


@pytest.mark.parametrize("size", [1, 1000])
@pytest.mark.parametrize(
    ("learner", "labels", "feedback", "expected"),
    [("no-change", ["p", "q"], "k9,p", 0), ("mean", ["1,5", "2,5"], "k9,5.750", 3.25)],
)
def test_feedback_with_a_comma_is_learned_among_rows_with_semicolons(
    tmp_path, learner, labels, feedback, expected, size
):
    (tmp_path / "old.csv").write_text("Orders, March\nkey;a;b;c;y\nk1;0,5;1;3;{}\nk2;1,5;2;4;{}\n".format(*labels))
    model = Model(learner).partial_fit(Stream(tmp_path / "old.csv", id="key"))
    model.predict_one({"a": 1, "b": 1, "c": 1}, id="k9")
    model.save(tmp_path / "m.npz")
    for lines in [feedback], ["Orders, April", "key;a;b;c;y", feedback]:
        found, said = answers(tmp_path / "m.npz", [*lines, "key;a;b;c;y", "k10;0,5;1;3;"], size)
        assert found == [pytest.approx(expected)]
        assert not [notice for notice in said if "skipped" in notice]


def test_a_row_waits_for_its_label_from_one_command_to_the_next(tmp_path):
    (tmp_path / "old.csv").write_text("key,a,y\nk1,1,10.5\n")
    Model("mean").partial_fit(Stream(tmp_path / "old.csv", id="key")).save(tmp_path / "m.npz")
    command = [sys.executable, "-m", "streamsweep", "predict", str(tmp_path / "m.npz"), "-", "--learn"]
    printed = [
        subprocess.run(command, input=text, text=True, capture_output=True, check=True).stdout
        for text in ("k2,2\n", "k2,,20.5\n")
    ]
    assert printed == ["key,prediction\nk2,10.5\n"] * 2
    model = Model.load(tmp_path / "m.npz")
    assert (model.predict_one([0]), model.rows) == (15.5, 2)


@pytest.mark.parametrize("size", [1, 1000])
@pytest.mark.parametrize("again", ["k900,0.5,u,q", "k900,,,q"])
def test_a_waiting_row_that_comes_again_with_its_label_is_learned_once(saved, again, size):
    probabilities = []
    for late in (again, "k900,q"):
        live = Live(Trained.load(saved), True, False, print)
        lines = [HEADER, "k900,0.5,u,", "k901,0.1,v,p", "key,y", late]
        for at in range(0, len(lines), size):
            live.answer(lines[at : at + size])
        trained = live.predictor.trained
        assert (trained.rows, len(trained.waiting.rows), live.skipped) == (202, 0, 0)
        probabilities.append(trained.answer(np.array([[0.5, 0]]), probabilities=True).probabilities)
    np.testing.assert_array_equal(*probabilities)


def test_rows_keep_waiting_in_a_newer_model(saved):
    live = Live(Trained.load(saved), True, False, print)
    live.answer([HEADER, "k900,0.5,u,"])
    live.take_up(Trained.load(saved))
    assert live.answer(["k900,q"]) == []
    assert live.late_labels == 1

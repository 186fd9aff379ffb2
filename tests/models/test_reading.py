"""A model reads new rows as its training data was read: from a file or a pipe, with a header or without."""

import csv
import gzip
import io
import json
import os
import subprocess
import sys
import threading
import warnings
import zipfile
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from cluster.signals import Stop
from orchestrator.cli.stdin import Input
from orchestrator.models.live import Live
from orchestrator.models.predictor import Predictor
from orchestrator.models.reading import read_for
from streamsweep import InputError, Model, Stream


def trained(tmp_path, content, learner="naive-bayes", **options):
    (tmp_path / "train.txt").write_bytes(content.encode() if isinstance(content, str) else content)
    stream = Stream(tmp_path / "train.txt", **options)
    with warnings.catch_warnings(action="ignore"):
        Model(learner).partial_fit(stream).save(tmp_path / "m.npz")
    return Model.load(tmp_path / "m.npz"), stream.load()


def piped(model, content, size=10**6):
    """The arrays that the model gets from these bytes on standard input, the ids of its answers, and what it says."""
    blocks, said, answer = [], [], Predictor.answer
    reading, writing = os.pipe()

    def write():
        with suppress(BrokenPipeError), open(writing, "wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)

    threading.Thread(target=write).start()
    with open(reading) as stdin, pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stdin", stdin)
        patch.setattr(Predictor, "answer", lambda one, rows, *rest: blocks.append(rows[:2]) or answer(one, rows, *rest))
        live, source = Live(model._trained, False, False, said.append), Input(Stop())
        encoding = live.predictor.encoder.reading().text_encoding
        assert source.is_text(encoding)
        lines = [line for batch in source.lines(encoding, live.text) for line in batch]
        answers = [one for at in range(0, len(lines), size) for one in live.answer(lines[at : at + size])]
        answers += live.answer([], ending=True)
    x, y = map(np.concatenate, zip(*blocks, strict=True)) if blocks else (np.empty(0), np.empty(0))
    return x, y, [one and one.id for one in answers], said


def from_file(model, tmp_path, content):
    (tmp_path / "new.txt").write_bytes(content.encode() if isinstance(content, str) else content)
    with warnings.catch_warnings(action="ignore"):
        data = read_for(model._trained.encoder, tmp_path / "new.txt", model.seed)
    return data.x, data.y


def assert_same_arrays(found, data, said=""):
    np.testing.assert_array_equal(found[0], data.x, str(said))
    np.testing.assert_array_equal(found[1], data.y, str(said))


CELLS = {
    "whole": lambda t, mark: str(t * 7 % 23),
    "flag": lambda t, mark: str(t % 2),
    "real": lambda t, mark: f"{t * 0.37 - 3:.2f}".replace(".", mark),
    "grouped": lambda t, mark: f"{t * 411:,}".replace(",", "." if mark == "," else ","),
    "weight": lambda t, mark: f"{t % 9} kg",
    "gaps": lambda t, mark: ["", "NA", "4", "5", "-", "6"][t % 6],
    "town": lambda t, mark: ["Zürich", "Köln", "New York", "a, b; c", '5" disk'][t % 5],
    "region": lambda t, mark: ["EU", "NA", "AS"][t % 3],
    "note": lambda t, mark: ["two\nlines", "it's"][t % 2],
    "day": lambda t, mark: f"{t % 28 + 1:02}/0{t % 3 + 1}/2024",
    "clock": lambda t, mark: f"{t % 24}:{t:02}",
    "memo": lambda t, mark: f"text {t}",
}


@st.composite
def tables(draw):
    """The lines above the rows of a file, its rows, those below, its encoding, and the stream's options."""
    separator = draw(st.sampled_from(",;\t| "))
    mark = draw(st.sampled_from(".,")) if separator != "," else "."
    names = draw(st.lists(st.sampled_from(sorted(CELLS)), min_size=1, max_size=5, unique=True))
    names = draw(st.permutations([*names, "kind", *["key"] * draw(st.booleans())]))
    classes = draw(st.sampled_from([("0", "1"), ("grün", "rot", ""), ("-1", "1")]))
    cells = CELLS | {"kind": lambda t, _: classes[t % len(classes)], "key": lambda t, _: str(7000 + t)}
    header, quote, end = draw(st.booleans()), draw(st.sampled_from('""\'')), draw(st.sampled_from(["\n", "\r\n"]))
    style = {"delimiter": separator, "quotechar": quote, "lineterminator": separator * draw(st.booleans()) + end}
    quoting = csv.QUOTE_ALL if separator == " " else draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))

    def lines(rows):
        csv.writer(text := io.StringIO(), quoting=quoting, **style).writerows(rows)
        return text.getvalue()

    above = draw(st.sampled_from(["", "", f"Readings of 2024{end}{end}", lines([["Export"] + [""] * len(names[1:])])]))
    above += lines([names] + [["-"] * len(names)] * draw(st.booleans())) if header else ""
    rows = lines([cells[name](t, mark) for name in names] for t in range(30))
    below = draw(st.sampled_from(["", end, lines([[""] * len(names)]), lines([["Total"] + ["9"] * len(names[1:])])]))
    options = {"target": "kind" if header else names.index("kind")}
    options |= {"id": "key" if header else names.index("key")} if "key" in names else {}
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "cp1252", "utf-16", "cp850"]))
    return above, rows, below, encoding, options | ({"encoding": encoding} if encoding == "cp850" else {})


@settings(max_examples=int(os.environ.get("STREAMSWEEP_FUZZ_CASES", 25)), suppress_health_check=list(HealthCheck))
@given(table=tables(), size=st.sampled_from([1, 7, 1000]))
def test_any_file_that_a_run_accepts_gives_its_arrays_when_piped_back(tmp_path, table, size):
    above, rows, below, encoding, options = table
    try:
        model, data = trained(tmp_path, (above + rows + below).encode(encoding), **options)
    except InputError:
        assume(False)
    assume(data.rows == 30)
    for text in above + rows + below, rows + below:
        *arrays, ids, said = piped(model, text.encode(encoding), size)
        assert_same_arrays(arrays, data, said)
        assert ids[:30] == [str(7000 + t) if "id" in options else "" for t in range(30)]
        assert_same_arrays(from_file(model, tmp_path, text.encode(encoding)), data)


ARFF = """% about
@relation r
@attribute kind {no,yes}
@attribute at date 'dd.MM.yyyy'
@attribute 'the soil' {clay,'dry, sand'}
@attribute depth real
@data
"""


@pytest.mark.parametrize(
    ("above", "rows", "options"),
    [
        (ARFF, "yes,01.02.2024,'dry, sand',?\n% note\n{1 03.02.2024, 3 2.5}\n?,04.02.2024,clay,1,\n", {"target": 0}),
        ("", "1 1:0.5 4:2\n-1 2:1 # note\n1\n", {}),
        ('"a" "b" "y"\n', '"r1" 1 2 "u"\n"r2" 3 4 "v"\n"r3" 5 6 "u"\n', {}),
        ("sep=:\na:y\n", "1:u\n2:v\n3:u\n", {}),
        ("0,1,2,3\n", "0,1,2,1\n5,1,3,0\n7,7,7,1\n", {}),
        ("Made by me, today\nversion, 2\na,y\n", "1,u\n2,v\n3,u\nEnd, 3 rows\n", {"skip": 2, "footer": 1}),
    ],
    ids=["arff", "libsvm", "row names", "announced", "numbered", "skip and footer"],
)
def test_other_kinds_of_text_are_piped_back_too(tmp_path, above, rows, options):
    model, data = trained(tmp_path, above + rows, **options)
    for text in above + rows, rows:
        *arrays, ids, said = piped(model, text)
        assert_same_arrays(arrays, data, said)
        assert None not in ids
        assert_same_arrays(from_file(model, tmp_path, text), data)


LOG = "failed,key,temp,night\n" + "".join(f"{int(t > 20)},{7000 + t},{t}.5,{t % 2}\n" for t in range(40))


@pytest.mark.parametrize(
    ("text", "y", "ids"),
    [
        ("1,7,30.5,0\n0,8,2.5,1\n", [1, 0], ["7", "8"]),
        ("7,30.5,0\n8,2.5,1\n", [-1, -1], ["7", "8"]),
        ("30.5,0\n2.5,1\n", [-1, -1], ["", ""]),
        ("1,7,30.5,0\nnight;KEY;more;temp\n1;8;x;2,5\n", [1, -1], ["7", "8"]),
        ("1,7,30.5,0\n0,8,2.5\nwords\n,,,\n\n0,8,2.5,1\n", [1, 0], ["7", None, None, None, "8"]),
        ("temp,night\n30.5,0\nother,temp\n1,2\nnight,temp\n1,2.5\n", [-1, -1], ["", None, ""]),
    ],
    ids=["whole", "no class", "features", "header in mid-stream", "bad rows", "header that lacks a column"],
)
def test_columns_keep_their_places_and_every_row_gets_a_line(tmp_path, text, y, ids):
    model, _ = trained(tmp_path, LOG, target="failed", id="key")
    found = piped(model, text, 1)
    assert (found[0].tolist(), found[1].tolist(), found[2]) == ([[30.5, 0], [2.5, 1]], y, ids)


def test_a_long_file_follows_a_header_in_its_middle(tmp_path, monkeypatch):
    monkeypatch.setattr("orchestrator.streams.formats.like.CHUNK", 20_000)
    model, _ = trained(tmp_path, LOG, target="failed", id="key")
    text = "1,7,30.5,0\n" * 9000 + "night,temp\n" + "1,2.5\n" * 20_000
    x, y = from_file(model, tmp_path, text)
    assert (x.tolist(), y.tolist()) == ([[30.5, 0]] * 9000 + [[2.5, 1]] * 20_000, [1] * 9000 + [-1] * 20_000)


def test_the_decimal_mark_and_the_unit_are_those_of_the_training_data(tmp_path):
    model, _ = trained(tmp_path, "amount;b;y\n1.911;-0,21;hi\n809;-0,58;lo\n")
    for text, amount in ("amount;b\n2.992;1\n", 2992), ("2.992;1\n", 2992), ("amount,b\n2.992,1\n", 2.992):
        assert piped(model, text)[0].tolist() == from_file(model, tmp_path, text)[0].tolist() == [[amount, 1]]
    model, _ = trained(tmp_path, "amount,b,y\n12 kg,1,hi\n3 kg,2,lo\n")
    assert from_file(model, tmp_path, "amount,b\n5 kg,1\n6,1\n")[0].tolist() == [[5, 1], [6, 1]]
    (tmp_path / "grams.csv").write_text("amount,b\n2000 g,1\n")
    for rows in tmp_path / "grams.csv", pd.read_csv(tmp_path / "grams.csv"):
        with pytest.raises(InputError, match="in 'g', but the model learned it in 'kg'"):
            model.predict(rows)
    assert "in 'g', but the model learned it in 'kg'" in piped(model, "2000 g,1\n")[3][0]


def test_bare_rows_that_fit_two_layouts_take_that_of_the_training_data_and_say_so(tmp_path):
    model, _ = trained(tmp_path, "id,a,b,y\n7,1.5,2.5,0\n8,3.5,4.5,1\n", id="id")
    x, _, ids, said = piped(model, "9,2.5,1\n")
    assert (x.tolist(), ids) == ([[2.5, 1]], ["9"])
    assert "give a header" in said[0]
    assert not piped(model, "9,2.5,1.5\n")[3]


def test_a_serial_number_is_no_date(tmp_path):
    model, _ = trained(tmp_path, "day,y\n2024-03-13,u\n2024-03-14,v\n")
    assert "'45364' is not one" in piped(model, "45364,u\n")[3][0]


def test_an_empty_row_keeps_its_line_in_a_file(tmp_path, call):
    trained(tmp_path, "a,b,y\n1,2,u\n3,4,v\n")
    (tmp_path / "bare.csv").write_text("a,b\n1,2\n,\n3,4\n")
    (tmp_path / "whole.csv").write_text("a,b,y\n1,2,u\n,,\n3,4,v\n,,\n")
    assert call("predict", "m.npz", "bare.csv")[1] == "prediction\nu\nu\nv\n"
    assert call("predict", "m.npz", "whole.csv")[1] == "prediction\nu\n\nv\n\n"


def test_an_older_model_refuses_bare_rows_whose_order_it_cannot_know(tmp_path):
    trained(tmp_path, LOG, target="failed", drop=["key"])
    with np.load(tmp_path / "m.npz") as file:
        about, arrays = json.loads(file["about"].item()), {name: file[name] for name in file if "state." in name}
    del about["origin"]
    np.savez(tmp_path / "m.npz", about=json.dumps(about | {"format_version": 2}).encode(), **arrays)
    model = Model.load(tmp_path / "m.npz")
    assert "export it again" in piped(model, "1,30.5,0\n")[3][0]
    assert piped(model, "30.5,0\n")[0].tolist() == piped(model, LOG)[0][30:31].tolist() == [[30.5, 0]]


@pytest.mark.parametrize("use", ["predict", "test_then_train", "predict_one", "learn_one"])
def test_frames_and_dicts_get_the_notices_that_files_get(tmp_path, use):
    model, _ = trained(tmp_path, "shop,y\na,u\nb,v\na,u\n")
    rows = {"shop": "c"} if use.endswith("one") else pd.DataFrame({"shop": ["c"]})
    labels = {"test_then_train": [["u"]], "learn_one": ["u"]}.get(use, [])
    with pytest.warns(UserWarning, match="Column 'shop' holds values that the model never saw.*'c'"):
        getattr(model, use)(rows, *labels)
    with pytest.warns(UserWarning, match="no column 'weekday'"):
        model.learn_one({"shop": "a", "weekday": 3, "y": "u"}, "u")


@pytest.mark.slow
def test_the_command_tells_by_its_status_that_it_answered_nothing_and_takes_packed_input(tmp_path):
    def predict(content):
        command = [sys.executable, "-m", "streamsweep", "predict", tmp_path / "m.npz", "-"]
        done = subprocess.run(command, input=content, capture_output=True, timeout=300)
        return done.returncode, done.stdout.decode()

    trained(tmp_path, "a,b,y\n1,2,u\n3,4,v\n")
    assert predict(b"1,x\n2,y\n") == (2, "prediction\n\n\n")
    assert predict(b"") == predict(b"a,b,y\n") == (2, "")
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("rows.csv", "3,4\n")
    assert predict(gzip.compress(b"3,4\n")) == predict(packed.getvalue()) == (0, "prediction\nv\n")

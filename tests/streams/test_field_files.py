"""The files of this field: KEEL, MEKA, R, MATLAB, Excel, Spark, Hive, and classes in a file of their own."""

import datetime
import json

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.sparse

from streamsweep import InputError, Model, Stream, export, predictions, run

FRAME = pd.DataFrame({"a": np.arange(24) * 0.5 % 5, "b": np.arange(24) % 7, "kind": ["p", "q", "q"] * 8})
X, Y = FRAME[["a", "b"]].to_numpy(), np.array([0, 1, 1] * 8)
HEAD = "@relation r\n@attribute a real\n@attribute b integer\n@attribute kind {p,q}\n@data\n"


def rows(pattern):
    return "".join(pattern.format(a=a, b=b, kind=kind, n=n + 1) + "\n" for n, (a, b, kind) in enumerate(FRAME.values))


def assert_is_the_frame(data):
    np.testing.assert_array_equal(data.x, X)
    np.testing.assert_array_equal(data.y, Y)


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "file").write_text(text)
        return Stream(tmp_path / "file", **options).load()

    return read


@pytest.mark.parametrize(
    "text",
    [
        "@relation r\n@attribute a real[0,5]\n@attribute Kind{p, q}\n@attributeb integer [0, 6]\n@output kind\n@data\n"
        + rows("{a}, {kind}, {b}"),
        "@RELATION r\r\n@ATTRIBUTE n integer [1,24]\r\n@ATTRIBUTE a REAL [0.0, 5.0]\r\n@ATTRIBUTE b INTEGER\r\n"
        "@ATTRIBUTE kind {p,q}\r\n@INPUTS a, b\r\n@OUTPUTS kind\r\n@DATA\r\n" + rows("{n},{a},{b},{kind}"),
        HEAD + rows("{a} {b} {kind}"),
        HEAD.replace("{p,q}", "{p q}") + rows("  {a}   {b},'{kind}' "),
        HEAD + rows("{{0 {a} 1 {b} 2 {kind}}}"),
        "@relation 'r: -C 1'\n@attribute kind {p,q}\n@attribute a real\n@attribute b real\n@data\n"
        + rows("{kind},{a},{b}"),
        '"a" "b" "kind"\n' + rows('"{n}" {a} {b} "{kind}"'),
        "a\tb\tkind\n" + rows("row{n}\t{a}\t{b}\t{kind}"),
        "A title\na;b;kind\n" + rows("{n};{a};{b};{kind}"),
        '"","a","b","kind"\n' + rows('"{n}",{a},{b},"{kind}"'),
        "Two words\n" + "a b kind\n" + rows("{a} {b} {kind}"),
    ],
    ids=range(11),
)
def test_spellings_of_one_table(text, read):
    assert_is_the_frame(read(text))


def test_missing_cells_of_keel_and_between_spaces(read):
    for body in "1, <null>, p\n<null>,2,q\n", "1 ? p\n? 2 q\n":
        assert np.isnan(read(HEAD + body).x).tolist() == [[False, True], [True, False]]
    with pytest.raises(InputError, match="line 7: expected 3 values but found 2"):
        read(HEAD + "1 2 p\n1  q\n")


def test_a_string_is_text_however_it_looks(read):
    head = HEAD.replace("@attribute a", "@attribute ticket string\n@attribute a")
    data = read(head + rows("{n}07,{a},{b},{kind}").replace("307,", "A/5 21171,", 1))
    assert_is_the_frame(data)
    assert "looks like identifiers" in data.notices[0]
    assert read(head + rows("{b},{a},{b},{kind}")).schema.columns[0].categories == tuple("0123456")


@pytest.mark.parametrize("count", [2, -2])
def test_several_labels_are_refused_until_one_is_left(read, count):
    features, labels = "@attribute a real\n@attribute b real\n", "@attribute kind {p,q}\n@attribute more {p,q}\n"
    head, row = (labels + features, "{kind},p,{a},{b}") if count > 0 else (features + labels, "{a},{b},{kind},p")
    text = f"@relation 'r: -C {count} -split 3'\n{head}@data\n{rows(row)}"
    for options in {}, {"target": "kind"}, {"drop": ["a"]}:
        with pytest.raises(InputError, match=r'target = "kind" and drop = \["more"\]'):
            read(text, **options)
    assert_is_the_frame(read(text, target="kind", drop=["more"]))


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (rows("{kind}"), {}),
        ("label\n" + rows("{kind}"), {}),
        (rows("Iris {kind}") + "\n", {}),
        ('"x"\n' + rows('"{n}" "{kind}"'), {}),
        ("".join(f"{y}.0e+00\n" for y in Y), {}),
        ("id,kind,b\n" + rows("{n},{kind},1"), {"target": "kind"}),
    ],
    ids=range(6),
)
def test_labels_in_a_file_of_their_own(labels, options, read, tmp_path):
    (tmp_path / "y").write_text(labels)
    assert_is_the_frame(read(rows("{a} {b}"), labels=tmp_path / "y", **options))


def test_labels_follow_their_file_and_must_match_the_rows(read, tmp_path, call):
    np.save(tmp_path / "X.npy", X)
    np.save(tmp_path / "y.npy", Y)
    assert_is_the_frame(Stream(tmp_path / "X.npy", labels=tmp_path / "y.npy").load())
    for count in 20, 30:
        (tmp_path / "y").write_text("0\n1\n" * (count // 2))
        with pytest.raises(InputError, match=f"has 24 rows, and .* has {count} labels"):
            read(rows("{a} {b}"), labels=tmp_path / "y")
    (tmp_path / "y").write_text(rows("{n},{kind}"))
    with pytest.raises(InputError, match=r"2 columns\. Set target"):
        read(rows("{a} {b}"), labels=tmp_path / "y")
    assert json.loads(call("inspect", "X.npy", "--labels", "y.npy", "--json")[1])["classes"] == 2
    (tmp_path / "in").mkdir()
    (tmp_path / "in/s.toml").write_text(
        'streams.s = { path = "../X.npy", labels = "../y.npy" }\ngrid = [{ learner = "knn" }]'
    )
    export(run(tmp_path / "in/s.toml", workers=0, progress=False), tmp_path / "m.npz")
    assert "24 labelled rows" in call("predict", "m.npz", "X.npy", "--labels", "y.npy")[2]


@pytest.mark.parametrize(
    "variables",
    [
        {"X": X, "y": Y, "note": "text", "n": 24},
        {"fea": scipy.sparse.csc_matrix(X), "gnd": Y[:, None] + 1},
        {"data": X.T, "labels": FRAME.kind.to_numpy(object)},
        {"anything": np.column_stack([X, Y]), "names": np.array(["a", "b", "kind"], object)},
        {"set": {"X": X, "Y": Y}},
    ],
    ids=range(5),
)
def test_matlab(variables, tmp_path):
    scipy.io.savemat(tmp_path / "m.mat", variables, do_compression=True)
    assert_is_the_frame(Stream(tmp_path / "m.mat").load())


def test_matlab_7_3_and_matrices_that_make_no_pair(tmp_path):
    with h5py.File(path := tmp_path / "m.mat", "w", userblock_size=512) as file:
        file["X"], file["y"] = X.T, Y[None]
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    assert_is_the_frame(Stream(path).load())
    scipy.io.savemat(path, {"one": X, "two": X})
    with pytest.raises(InputError, match=r"one \(24, 2\), two \(24, 2\)"):
        Stream(path).load()


def test_excel(tmp_path):
    book = openpyxl.Workbook()
    book.active.title, sheet = "empty", book.create_sheet("Data")
    for row in ["A title"], [], [None, "seen", "a", "b", "kind"]:
        sheet.append(row)
    for i, row in enumerate(FRAME.values.tolist()):
        sheet.append([None, datetime.datetime(1970, 1, 2 + i, 12 * (i % 2)), *row])
    sheet.append([None, "Total", 1, 2])
    book.save(path := tmp_path / "book")
    data = Stream(path, sheet="data").load()
    assert (data.x[:2, 0].tolist(), data.schema.classes) == ([1, 2.5], ("p", "q"))
    assert_is_the_frame(Stream(path, sheet=1, drop=["seen"]).load())
    for options, message in ({}, "sheet 'empty'. is empty"), ({"sheet": "Date"}, "Did you mean 'Data'"):
        with pytest.raises(InputError, match=message):
            Stream(path, **options).load()


def test_a_folder_of_parts_with_partition_columns(tmp_path):
    for i, name in enumerate(["n=-1/s=a%2Fb", "n=2/s=c", "n=10/s=__HIVE_DEFAULT_PARTITION__"]):
        (folder := tmp_path / name).mkdir(parents=True)
        FRAME[8 * i : 8 * i + 8].to_parquet(folder / "part-0.snappy.parquet", index=False)
        (folder / ".part-0.snappy.parquet.crc").write_text("crc")
    (tmp_path / "_SUCCESS").touch()
    assert_is_the_frame(Stream(tmp_path, drop=["n", "s"]).load())
    data = Stream(tmp_path).load()
    assert (data.x[::8, 0].tolist(), data.schema.columns[1].categories) == ([-1, 2, 10], ("a/b", "c"))
    (tmp_path / "n=10").rename(tmp_path / "n=11")
    assert Stream(tmp_path).load().x[-1, 0] == 11
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta table"):
        Stream(tmp_path).load()


def test_a_far_date_in_int96(tmp_path):
    table = pa.table({"until": pa.array([datetime.datetime(9999, 12, 31)] * 24, pa.timestamp("us")), "y": Y})
    pq.write_table(table, tmp_path / "t", use_deprecated_int96_timestamps=True)
    assert Stream(tmp_path / "t").load().x[0, 0] == 2_932_896


def test_notices_and_remedies(read):
    text = "Label,a,b\n" + rows("{kind},{a},{b}")
    assert "called 'Label', but the last, 'b', is taken" in " ".join(read(text).notices)
    assert not read(text, target=0).notices
    text = "a,b,kind\ninf,1,p\n-Infinity,2,q\n3,4,p\n"
    with pytest.raises(InputError, match=r"""line 2: column 'a' .* missing = \["inf", "-inf"\]"""):
        read(text)
    assert np.isnan(read(text, missing=["inf", "-inf"]).x[:, 0]).tolist() == [True, True, False]


def test_classes_and_categories_can_be_declared(read):
    data = read("a,b,kind\n" + rows("{a},{b},{kind}"), classes=["z", "q"], categories={"b": [9, 0]})
    assert (data.schema.classes, data.schema.columns[1].categories) == (("z", "q", "p"), tuple("90123456"))
    assert "holds 'p', which is not among the values declared" in " ".join(data.notices)
    data = read("a,b,kind\n" + rows("{a},{b},{kind}"), classes=["P", "q"])
    assert "declared for it. 'P' and 'p' count as different values." in " ".join(data.notices)


@pytest.mark.parametrize("kind", ["csv", "parquet", "frame"])
def test_time_and_id_are_no_features_but_reach_plots_and_predictions(kind, tmp_path, call):
    from streamsweep import plots

    ids = [f"00{i}" for i in range(24)] if kind == "csv" else 2**60 + np.arange(24)
    frame = FRAME.assign(key=ids, at=pd.date_range("2025-03-01", periods=24))[["key", "at", "a", "b", "kind"]]
    frame.to_csv(tmp_path / "csv", index=False), frame.to_parquet(tmp_path / "parquet")
    options = {"time": "at", "id": "key"}
    stream = Stream.from_frame(frame, **options) if kind == "frame" else Stream(tmp_path / kind, **options)
    assert_is_the_frame(stream.load())
    results = run(stream, "knn", periods=4, workers=0, progress=False)
    assert (results.period_start_time[0] - 20148).values.tolist() == [0, 6, 12, 18]
    assert plots.over_time(results).axes[0].get_xlim() == (20148, 20171)
    assert predictions(results, data=stream).key.tolist() == list(map(str, ids))
    export(results, tmp_path / "m.npz", data=stream)
    heading, *lines = call("predict", "m.npz", "csv")[1].splitlines()
    assert (heading, [line.split(",")[0] for line in lines]) == ("key,prediction", list(map(str, ids)))


def test_the_inputs_that_once_failed(data):
    folder = data / "failing"
    plants = Stream(folder / "plants.csv").load()
    alike = {"keel.dat": [], "r-write-csv.csv": [], "r-write-table.txt": [], "spark": [], "tickets.arff": []}
    gaps = {"keel.dat": [[4, 0], [9, 3]], "plants.xlsx": [[4, 0]], "spaces.arff": [[4, 0]]}
    for name, drop in (alike | {"hive": ["month"], "plants.xlsx": ["seen"], "spaces.arff": []}).items():
        read = Stream(folder / name, drop=drop).load()
        assert (read.schema, read.y.tolist()) == (plants.schema, plants.y.tolist()), name
        assert np.argwhere(read.x != plants.x).tolist() == np.argwhere(np.isnan(read.x)).tolist() == gaps.get(name, [])
    three = {"pair.data": {"labels": folder / "pair.labels"}, "meka.arff": {"target": "fern", "drop": ["moss", "tall"]}}
    for name, options in (three | {"r-write-table-commas.txt": {}, "xy.mat": {}, "matrix.mat": {}}).items():
        assert Stream(folder / name, **options).load().x.shape == (30, 3), name
    assert Stream(folder / "int96.parquet").load().x[:, 0].min() > 19_000
    for name in "two-readers.csv", "units.csv":
        model = Model("knn").partial_fit(folder / name)
        assert (model.predict(folder / name) == model.predict(pd.read_csv(folder / name))).all()

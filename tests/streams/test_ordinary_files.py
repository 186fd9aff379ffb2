"""Files as people and their programs really save them."""

import datetime
import os
import uuid

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io

from streamsweep import InputError, Model, Stream

X = np.column_stack([np.arange(12) / 4, np.arange(12) % 2])
WORDS = ["setosa", "rose", "iris"] * 4


def parts(folder, names, times):
    for t, (name, time) in enumerate(zip(names, times, strict=True)):
        pd.DataFrame({"a": [t], "y": [t % 2]}).to_parquet(folder / f"{name}.parquet")
        os.utime(folder / f"{name}.parquet", (time, time))


def random_names(count):
    return [uuid.UUID(bytes=np.random.default_rng(n).bytes(16)) for n in range(count)]


@pytest.mark.parametrize(
    "names",
    [
        [f"{one.hex}-0" for one in random_names(8)],
        [f"part-0000{n}-{one}-c000.snappy" for one in random_names(4) for n in range(2)],
    ],
    ids=["pandas", "spark"],
)
def test_parts_with_random_names_come_in_the_order_of_their_writing(tmp_path, names):
    parts(tmp_path, names, 1e9 + np.arange(8))
    for path in tmp_path, tmp_path / "*.parquet":
        assert Stream(path).load().x[:, 0].tolist() == list(range(8))
        assert "in the order of their modification times" in Stream(path).load().notices[0]
    for gap in 0, 1e-4:  # seconds, as a copy leaves them
        parts(tmp_path, names, 1e9 + gap * np.arange(8))
        with pytest.raises(InputError, match="Give them as a list in their order"):
            Stream(tmp_path).load()


def test_a_copy_made_in_the_order_of_the_names_is_noticed_and_numbered_parts_need_no_times(tmp_path):
    parts(tmp_path, sorted(f"{one.hex}-0" for one in random_names(8)), 1e9 + np.arange(8))
    with pytest.raises(InputError, match="as after a copy"):
        Stream(tmp_path).load()
    (tmp_path / "numbered").mkdir()
    parts(tmp_path / "numbered", [f"part-{n}-{one}" for n, one in enumerate(random_names(3))], [1e9] * 3)
    assert Stream(tmp_path / "numbered").load().x[:, 0].tolist() == [0, 1, 2]


@pytest.mark.parametrize(("name", "target"), [("label", "label"), ("species", None), ("month", "night")])
def test_a_folder_partitioned_by_the_class_never_gets_another_target(tmp_path, name, target):
    pd.DataFrame({name: WORDS, "a": X[:, 0], "night": X[:, 1]}).to_parquet(tmp_path, partition_cols=[name])
    assert Stream(tmp_path, target=name).load().target == name
    if target:
        assert Stream(tmp_path).load().target == target
    else:
        with pytest.raises(InputError, match="the class could be 'species'"):
            Stream(tmp_path).load()


def save_v73(path, kind):
    def add(group, name, values, matlab_class):
        group.create_dataset(name, data=np.asarray(values).T).attrs["MATLAB_class"] = np.bytes_(matlab_class)
        return group[name].ref

    def codes(word):
        return np.array(list(map(ord, word)), np.uint16)

    with h5py.File(path, "w", userblock_size=512) as file:
        add(file, "meas", X, "double")
        if kind == "char":
            add(file, "species", [codes(word.ljust(6)) for word in WORDS], "char")
        elif kind == "cell":
            cells = [[add(file.require_group("#refs#"), str(t), [codes(w)], "char")] for t, w in enumerate(WORDS)]
            add(file, "species", np.array(cells, h5py.ref_dtype), "cell")
        else:
            add(file, "species", np.array([[3707764736, 2, 1, 1, 1, 1]], np.uint32), kind)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


@pytest.mark.parametrize("kind", ["char", "cell", "string", "categorical"])
def test_text_labels_in_matlab_7_3_are_read_or_refused(tmp_path, kind):
    save_v73(tmp_path / "d.mat", kind)
    if kind in ("char", "cell"):
        data = Stream(tmp_path / "d.mat").load()
        assert (data.x.tolist(), [data.schema.classes[k] for k in data.y]) == (X.tolist(), WORDS)
    else:
        with pytest.raises(InputError, match=r"species may hold.*cellstr"):
            Stream(tmp_path / "d.mat").load()


@pytest.mark.parametrize(
    "others",
    [{"data": np.ones((12, 3)), "W": np.ones((3, 3))}, {"labels": ["a", "b"], "class": np.ones(12)}, {"fold": X[:, 1]}],
)
def test_x_and_y_are_found_among_other_variables(tmp_path, others):
    scipy.io.savemat(tmp_path / "d.mat", others | {"X": X, "Y": np.arange(12) % 3})
    data = Stream(tmp_path / "d.mat").load()
    assert (data.x.tolist(), data.y.tolist()) == (X.tolist(), [0, 1, 2] * 4)
    assert all(name in " ".join(data.notices) for name in others)


def test_cells_in_single_quotes(read):
    text = "'soil','depth',class\n'sand, dry',0.4,'-1'\n'it\\'s \"wet\"', '1.5' ,'1'\n\"a,'b'\",2,1\n'tis,3,-1\n"
    data = read(text)
    assert (data.schema.classes, data.x[:, 1].tolist()) == (("-1", "1"), [0.4, 1.5, 2, 3])
    assert data.schema.columns[0].categories == ("'tis", "a,'b'", 'it\'s "wet"', "sand, dry")
    assert read("a,y\n1,'u'\n2,'v'\n", quote='"').schema.classes == ("'u'", "'v'")


@pytest.mark.parametrize(
    ("pattern", "cell", "moment"),
    [
        ("yyyy/MM/dd HH:mm:ss:SS", "2024/03/05 10:11:12:345", "10:11:12.345"),
        ("yyyy/MM/dd HH:mm:ss.S", "2024/03/05 10:11:12.45", "10:11:12.045"),
        ("yyyyMMddHHmmssSSS", "20240305101112045", "10:11:12.045"),
        ("EEE MMM dd HH:mm:ss zzz yyyy", "Tue Mar 05 02:11:12 PST 2024", "10:11:12"),
        ("d MMM y H:m:s z", "5 Mar 2024 11:11:12 GMT+01:00", "10:11:12"),
        ("dd.MM.yy HH:mm zzzz", "05.03.24 12:11 CEST", "10:11"),
    ],
)
def test_javas_date_patterns(read, pattern, cell, moment):
    data = read(f"@relation r\n@attribute at date '{pattern}'\n@attribute y {{u,v}}\n@data\n'{cell}',u\n")
    assert data.x.item() * 86_400 == pytest.approx(pd.Timestamp(f"2024-03-05 {moment}").timestamp(), abs=1e-5)


def test_a_date_pattern_that_is_not_supported_can_be_dropped(read):
    text = "@relation r\n@attribute at date 'G ww'\n@attribute a real\n@attribute y {u,v}\n@data\n'AD 10',1,u\n"
    assert read(text, drop=["at"]).x.tolist() == [[1]]


def test_na_is_a_code_among_codes_and_missing_elsewhere(read):
    text = "land,town,y\nDE,Bonn,EU\nNA,NA,NA\nFR,Lyon,AS\n"
    data = read(text)
    assert [column.categories for column in data.schema.columns] == [("DE", "FR", "NA"), ("Bonn", "Lyon")]
    assert (data.schema.classes, data.y.tolist()) == (("AS", "EU", "NA"), [1, 2, 0])
    assert read(text, missing=["NA"]).y.tolist() == [1, -1, 0]
    assert Model("no-change").partial_fit([[1], [2]], ["EU", "NA"]).predict_one([1]) == "NA"


@pytest.mark.parametrize("units", ["-,-,-", "°C,hPa,", "[K],(-),name", ",Pa,-"])
def test_a_row_of_units_is_left_out(read, units):
    rows = "20.6,1010.7,bad\n19.3,1002.7,ok\n" * 3
    data = read(f"t,p,y\n{units}\n{rows}")
    assert data.content_hash == read(f"t,p,y\n{rows}").content_hash
    assert "Line 2" in data.notices[0]


@pytest.mark.parametrize("first", ["NA,NA,NA", "-,-,bad", "?,?,"])
def test_a_first_row_of_missing_values_stays(read, first):
    assert read(f"t,p,y\n{first}\n" + "20.6,1010.7,bad\n19.3,1002.7,ok\n" * 3).rows == 7


@pytest.mark.parametrize("declared", ["u, v, unlabeled", "u, v"])
def test_keels_unlabeled_is_no_class(read, declared):
    header = f"@relation r\n@attribute a real [0,9]\n@attribute c {{{declared}}}\n@inputs a\n@outputs c\n@data\n"
    data = read(header + "1, u\n2, unlabeled\n3, v\n")
    assert (data.schema.classes, data.y.tolist()) == (("u", "v"), [0, -1, 1])


def test_times_of_day_are_shares_of_a_day(read, tmp_path):
    book = openpyxl.Workbook()
    for row in [("at", "y"), *((datetime.time(t % 24, 30 * (t % 2)), t % 2) for t in range(30))]:
        book.active.append(row)
    book.save(tmp_path / "d.xlsx")
    expected = [(t % 24 + t % 2 / 2) / 24 for t in range(30)]
    assert Stream(tmp_path / "d.xlsx").load().x[:, 0].tolist() == pytest.approx(expected)
    assert read("at,y\n12:00 AM,u\n6:00 PM,v\n").x[:, 0].tolist() == [0, 0.75]


def test_codes_that_are_joined_as_one_number_get_a_notice(read):
    text = "code,y\n007,u\n7,v\n7.0,u\n"
    assert "'007' and '7' and '7.0', which are joined" in read(text).notices[0]
    assert not read("code,y\n007,u\n008,v\n").notices

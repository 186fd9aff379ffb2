import numpy as np
import pytest
from numpy.testing import assert_array_equal

from learners.errors import InputError
from learners.schema import Column, Schema

HEADER = """@relation test
@attribute size numeric
@attribute 'the colour' {red, 'dark, 5%', "it's"}
@attribute class {yes, never, no}
@data
"""
DENSE = "1.5,red,no\n0,'dark, 5%',yes\n?,\"it's\",?\n2,?,no\n"


def test_declared_order_and_missing_values(read):
    data = read(HEADER + DENSE)
    columns = (Column("size"), Column("the colour", ("red", "dark, 5%", "it's")))
    assert data.schema == Schema(columns, ("yes", "never", "no"))
    assert_array_equal(data.x, [[1.5, 0], [0, 1], [np.nan, 2], [2, np.nan]])
    assert_array_equal(data.y, [2, 0, -1, 2])


@pytest.mark.parametrize(
    "text",
    [
        (HEADER + "\n" + DENSE.replace("\n", ",\n")).replace("\n", "\r\n"),
        "% it's a comment\n" + (HEADER + DENSE).replace("\n", " % and, so's this\n%\n"),
        HEADER.replace("@attribute ", "@ATTRIBUTE\t").replace("numeric", "Real").replace("@data", "@DATA") + DENSE,
        HEADER.replace("never, ", "never,\n  ") + DENSE,
        HEADER + "1.5 , red , 'no'\n0\t'dark, 5\\%'\tyes\n ? , 'it\\'s' , ?\n2, ?, no\n",
        HEADER + "{0 1.5, 2 no}\n{1 'dark, 5%'}\n{0 ?,1 \"it's\",2 ?}\n2,?,no\n",
    ],
    ids=["as MOA writes", "comments", "letter case", "long list", "spaces and escapes", "sparse"],
)
def test_the_same_table_however_it_was_written(read, text):
    assert read(text).content_hash == read(HEADER + DENSE).content_hash


def test_a_csv_of_the_same_table_has_the_same_hash(read):
    arff = read("@relation r\n@attribute a real\n@attribute y {u,v}\n@data\n-0.0,v,\n?,u,\n")
    assert arff.content_hash == read("a,y\n0,v\n,u\n").content_hash


def test_dates_strings_and_a_numeric_target(read):
    data = read(
        "@relation r\n@attribute a date\n@attribute b date \"dd/MM/yyyy 'at' HH\"\n@attribute c string\n"
        "@attribute y integer\n@data\n1970-01-02T12:00:00,'01/02/1970 at 06',one,10\n?,?,two,9\n"
    )
    assert_array_equal(data.x, [[1.5, 31.25, 0], [np.nan, np.nan, 1]])
    assert data.schema.classes == ("9", "10")


def test_a_declared_value_is_missing_only_on_request(read):
    text = "@relation r\n@attribute a {NA,'?',b}\n@attribute y {u}\n@data\nNA,u\n'?',u\n?,u\n"
    assert_array_equal(read(text).x[:, 0], [0, 1, np.nan])
    assert_array_equal(read(text, missing=["NA"]).x[:, 0], [np.nan, 0, np.nan])


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,red", "expected 3 values but found 2"),
        ("1,red,no,?", "expected 3 values but found 4"),
        ("one,red,no", "column 'size' holds numbers, but 'one'"),
        ("1,redd,no", "column 'the colour' holds 'redd'.*Did you mean 'red'"),
        ("1,red,'no", "a quote is not closed"),
        ("1,'re'd,no", "a quote is not closed, or text follows it"),
        ("{3 1}", "the index 3 is beyond"),
        ("{0 1, 0 2}", "the index 0 occurs twice"),
        ("{0 1", "a sparse row must look like"),
        ("1,red,no,{2}", "the row has a weight"),
    ],
)
def test_a_malformed_row_is_named_by_its_true_line(read, row, message):
    with pytest.raises(InputError, match=f"line 108: {message}"):
        read(HEADER + "\n% comment\n" + "1,red,no\n" * 100 + row + "\n2,red,yes\n")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("numeric", "numerc", "line 2: .*Did you mean 'numeric'"),
        ("numeric", "relational", "line 2: .*unsupported type"),
        ("no}", "no", "line 4: .*closing brace"),
        ("never", "yes", "line 4: .*each once"),
        ("@data\n", "", "line 5: expected '@attribute NAME TYPE' or '@data'"),
        ("test", "'test: -C -2'", "has several targets, 2 in all"),
    ],
)
def test_a_malformed_header(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(HEADER.replace(old, new) + DENSE)


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("odd", ["?,u", " b,u", "b,u"])
def test_one_letter_values(read, odd):
    text = "@relation r\n@attribute a {b,a}\n@attribute y {u}\n@data\n" + "a,u\nb,u\n" * 40
    assert_array_equal(read(text + odd).x[:, 0], [1, 0] * 40 + [np.nan if "?" in odd else 0])
    with pytest.raises(InputError, match="line 85: column 'a' holds 'c'"):
        read(text + "c,u")

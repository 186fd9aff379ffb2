import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from learners.errors import InputError
from learners.schema import Column, Schema
from orchestrator.streams import Stream, recipe_of
from orchestrator.streams.data import scale

SCHEMA = Schema((Column("size"), Column("code", ("7", "3", "NA"))), ("up", "down"))


@pytest.fixture
def like(tmp_path):
    def like(text, schema=SCHEMA, target="move", **options):
        (tmp_path / "new.txt").write_text(text)
        return recipe_of(Stream(tmp_path / "new.txt", **options)).load_like(schema, target)

    return like


@pytest.mark.parametrize(
    ("text", "y"),
    [
        ("move,extra,Code,size\ndown,a,3,1.5\nup,b,NA,\n", [1, 0]),
        ("code,size\n3.0,1.5\nNA,?\n", [-1, -1]),
        ("1.5,3,down\n?,NA,up\n", [1, 0]),
        ("1.5,3\n?,NA\n", [-1, -1]),
        ("@relation r\n@attribute code {NA,3}\n@attribute size real\n@data\n3,1.5\n{1 ?}\n", [-1, -1]),
    ],
)
def test_the_schema_decides(like, text, y):
    data = like(text)
    assert (data.schema, data.y.tolist()) == (SCHEMA, y)
    assert_array_equal(data.x, [[1.5, 1], [nan, 2]])


def test_unknown_values_are_missing_with_a_notice():
    data = recipe_of(pd.DataFrame({"code": [7, 9], "size": [1, 2], "move": ["flat", "up"]})).load_like(SCHEMA, "move")
    assert_array_equal(data.x, [[1, 0], [2, nan]])
    assert data.y.tolist() == [-1, 0]
    assert ["'9'" in data.notices[0], "'flat'" in data.notices[1]] == [True, True]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sise,code\n1,3\n", "no column 'size', which the model needs. Did you mean 'sise'"),
        ("size,code\nbig,3\nsmall,7\n", "line 2: column 'size' holds numbers, but 'big'"),
        ("1,3,4,5\n2,3,4,5\n", "4 columns to match by position"),
    ],
)
def test_what_does_not_fit(like, text, message):
    with pytest.raises(InputError, match=message):
        like(text)


@pytest.mark.parametrize("text", ["1,9,2,v\n", "1,9,2\n", "1,2\n", "a,b\n1,2\n"])
def test_a_model_from_a_file_without_a_header(read, like, text):
    trained = read("5,6,7,u\n6,7,8,v\n", drop=[1])
    data = like(text, trained.schema, trained.target)
    assert (data.x.tolist(), data.y[0]) == ([[1, 2]], 1 if "v" in text else -1)


def test_one_feature_alone(like):
    assert like("size\n1\n2\n", Schema(SCHEMA.columns[:1], SCHEMA.classes)).x.tolist() == [[1], [2]]


def test_new_rows_can_be_scaled_like_the_old():
    stream = Stream.generate("agrawal", rows=50, normalize=True)
    trained = stream.load()
    again = recipe_of(stream).load_like(trained.schema, trained.target)
    assert again.ranges is None
    assert_array_equal(scale(again.x, trained.ranges), trained.x)
    assert_array_equal(again.y, trained.y)
    assert np.isnan(trained.ranges[:, 3:6]).all()

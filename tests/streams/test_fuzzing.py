"""Damaged files give arrays or an InputError, and the quick parsers agree with the careful ones.

For a longer run: STREAMSWEEP_FUZZ_CASES=50000 pytest tests/streams/test_fuzzing.py -m slow
"""

import gzip
import os
import random
import shutil
import warnings

import numpy as np
import pytest

from learners.errors import InputError
from orchestrator.streams.cache import cache_folder
from orchestrator.streams.formats import arff, rows
from orchestrator.streams.inspection import summarize
from tests.streams import test_arff, test_delimited, test_formats

SEEDS = [
    *(text for text in test_delimited.SAVED.values()),
    "a,b,y\n" + "".join(f'{i}.5,"c {i % 3}",{i % 2}\n' for i in range(30)),
    *[test_arff.HEADER + test_arff.DENSE, test_arff.HEADER + "1.5,red,no\n?,'red',yes\n" * 9] * 5,
    *[test_arff.HEADER + "{0 1.5, 2 no}\n{1 'red'}\n{0 ?,2 ?}\n{}\n" * 4] * 8,
    *["@relation r\n@attribute a date 'dd/MM/yyyy'\n@attribute s string\n@attribute y {u}\n@data\n01/02/1970,x,u\n"]
    * 4,
    *["+1 1:0.5 3:1e3 # one\n-1 qid:2 0:1 3:-.5\n2\n" * 4] * 8,
    *(test_formats.WRITERS[form](np.eye(3), np.arange(3)) for form in ("parquet", "npz", "npy") * 3),
]
PIECES = [
    *(bytes([byte]) for byte in b",;\t |\"'\\%#{}:?@-+.eE019\n\r\0\x0b\x0c\x1c\xff\xc3"),
    *(
        text.encode()
        for text in ("\ufeff", "\u2028", "\xa0", "\x85", "\u00b2", "\u0663", "\u2212", "\u20ac", '""', "''")
    ),
    *(
        b"nan",
        b"inf",
        b"1e999",
        b"9" * 30,
        b"9" * 5000,
        b"NA",
        b"0x10",
        b"1_0",
        b"@data",
        b"@attribute z ",
        b"qid:",
        b"Total",
    ),
    *(b"9999-12-31", b"0000-00-00", b" 12:00+25:00", b"sep=;\n", b"date", b"string", b"\n\n"),
]
OPTIONS = [
    *[{}] * 12,
    *({"format": name} for name in ("arff", "libsvm", "csv", "npz", "parquet")),
    *({"header": True}, {"header": False}, {"skip": 1}, {"footer": 2}, {"separator": " "}, {"decimal": ","}),
    *({"rows": 2}, {"target": 0}, {"nominal": [1]}, {"missing": ["1", "red"]}, {"normalize": True}),
    *({"date_format": "%d/%m/%Y"}, {"encoding": "utf-16"}),
]


def damage(rng):
    content = rng.choice(SEEDS)
    content = bytearray(content.encode() if isinstance(content, str) else content)
    for _ in range(rng.choice([1, 1, 1, 2, 3, 8])):
        at, other = rng.randrange(len(content) + 1), rng.randrange(len(content) + 1)
        piece = rng.choice([*[rng.choice(PIECES)] * 3, b"", rng.randbytes(1), content[other : other + 20]])
        content[at : at + rng.choice([0, 0, 1, len(piece), len(piece), 9, 9_999])] = piece
    return bytes(content), rng.choice(OPTIONS)


def check(read, content, options):
    def outcome():
        try:
            with warnings.catch_warnings(action="error"):
                data = read(content, **options)
                summarize(data)
        except InputError:
            return None
        finally:
            shutil.rmtree(cache_folder(), ignore_errors=True)
        assert not np.isinf(data.x).any()
        return data.content_hash

    quick = outcome()
    with pytest.MonkeyPatch.context() as patch:
        for syntax in rows.Syntax, arff._Arff:
            patch.setattr(syntax, "quick", lambda *_: None)
        assert outcome() == quick


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize(
    "cases", [40, pytest.param(int(os.environ.get("STREAMSWEEP_FUZZ_CASES", 600)), marks=pytest.mark.slow)]
)
def test_damaged_files(read, monkeypatch, cases):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    rng, failures = random.Random(cases), {}
    for _ in range(cases):
        content, options = damage(rng)
        try:
            check(read, content, options)
        except Exception as error:
            failures.setdefault(repr(error)[:70], (content.replace(b"9" * 4_990, b"...")[:700], options))
    assert not failures, "\n".join(f"{error}: {case}" for error, case in failures.items())


@pytest.mark.slow
@pytest.mark.parametrize(
    "start",
    [
        "",
        "a,y\n1,u\n",
        "@relation ",
        "@attribute a ",
        "@attribute a {",
        test_arff.HEADER,
        test_arff.HEADER + "{0",
        "1 1:1\n1 2:",
    ],
)
def test_long_runs_of_one_piece_do_not_hang(read, start):
    """A pattern that backtracks would take many minutes over these."""
    length = 200_000 if start else 500_000  # as a first line, too many columns to be read
    for piece in (*"1 \t'\"\\%{:.", ",{", "1 ", "\\'", ",111"):
        try:
            assert read(gzip.compress((start + piece * (length // len(piece)) + "x,u\n").encode())).rows
        except InputError as error:
            assert len(str(error)) < 1_000  # noqa: PT017

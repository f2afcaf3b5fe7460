import datetime

import duckdb
import numpy as np
import pandas as pd
import pytest

from svyblend.readers.read import read_file
from svyblend.warehouse.store.frames import table_hash
from svyblend.warehouse.store.reader import DamagedTable, StoredTables
from svyblend.warehouse.store.writer import Warehouse


def awkward_frame():
    return pd.DataFrame(
        {
            "Q1": [0.1 + 0.2, np.nan, -np.inf],
            "q1": [1, 2, 2**62],
            "q1_2": [True, False, True],
            'a"; DROP TABLE t; --': ["NA", None, ""],
            "": pd.Categorical(["high", None, "low"], ["low", "unused", "high"], ordered=True),
            "région ☃": pd.Categorical(["b", "a", "b"], ["b", "a"]),
            "rowid": pd.Categorical([3, 1, None], [3, 1]),
            "no levels": pd.Categorical([None] * 3, pd.Index([], dtype="str")),
            "bare": pd.Categorical([None] * 3),
            "nothing": [None] * 3,
            "no text": pd.array([None] * 3, dtype="str"),
            "objects": pd.Series(["x", None, "y\0z"], dtype=object),
            "Int": pd.array([1, None, 2**60 + 1], dtype="Int64"),
            "maybe": pd.array([True, None, False], dtype="boolean"),
            "small": np.array([1, 2, 3], np.int8),
            "single": np.array([0.1, np.nan, 3], np.float32),
            "when": pd.to_datetime(["2020-01-01 10:00", None, "1999-12-31 00:00"]),
            "day": [datetime.date(2020, 1, 1), None, datetime.date(2021, 1, 1)],
        }
    )


@pytest.fixture
def stored(tmp_path):
    frame = awkward_frame()
    tables = {"full": frame, "empty": frame.iloc[:0], "slice": frame.iloc[1:].reset_index(drop=True)}
    with Warehouse(tmp_path / "warehouse.duckdb") as warehouse:
        hashes = warehouse.write("stage", tables)
    return tmp_path / "warehouse.duckdb", tables, hashes


def test_frames_come_back_exactly_with_the_same_hash(stored):
    path, tables, hashes = stored
    with StoredTables(path) as read:
        assert read.hashes == hashes
        for name, frame in tables.items():
            pd.testing.assert_frame_equal(read[name], frame, check_exact=True)
            assert table_hash(read[name]) == table_hash(frame)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (["ab", "c"], ["a", "bc"]),
        (["", "a"], [None, "a"]),
        ([1.0, 2.0], [1.0, np.nextafter(2, 3)]),
        ([1, 2], [2, 1]),
        (pd.Categorical(["a"], ["a", "b"]), pd.Categorical(["a"], ["a", "c"])),
    ],
)
def test_the_hash_tells_near_twins_apart(one, other):
    assert table_hash(pd.DataFrame({"x": one})) != table_hash(pd.DataFrame({"x": other}))


@pytest.mark.parametrize("edit", ['UPDATE "full" SET Q1 = 0.3', 'DROP TABLE "full"', 'DELETE FROM "full"'])
def test_an_edited_table_is_refused(stored, edit):
    path, _, hashes = stored
    with duckdb.connect(path) as analyst:
        analyst.execute(edit)
    with StoredTables(path, hashes) as read:
        assert len(read["slice"]) == 2
        with pytest.raises(DamagedTable, match="full"):
            read["full"]


def test_whatever_a_parquet_file_holds_can_be_stored(tmp_path):
    odd = {
        "duration": pd.to_timedelta([5, None], "s"),
        "band": pd.interval_range(0, 2),
        "month": pd.period_range("2020", periods=2, freq="M"),
        "half": np.array([1, 2], np.float16),
        "zoned": pd.to_datetime(["2020-01-01", None]).tz_localize("America/Chicago"),
    }
    pd.DataFrame(odd).to_parquet(tmp_path / "odd.parquet")
    frame, _ = read_file(tmp_path / "odd.parquet")
    with Warehouse(tmp_path / "warehouse.duckdb") as warehouse:
        warehouse.write("ingest", {"raw": frame})
        pd.testing.assert_frame_equal(warehouse.read("raw"), frame)

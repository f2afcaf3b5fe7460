"""Files that other survey tools have misread: each gives the clean result, or a message with the true cause."""

import csv
import io
import struct

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import xlsxwriter
from files.survey_files import changes, people, problems, samples, study, validated
from hypothesis import given, settings
from hypothesis import strategies as st

from svyblend.errors import InputError
from svyblend.readers.limits import MAX_LINE_BYTES
from svyblend.readers.read import read_file

NAMES = list(people(1, 1))


def refusal(path, expected=()):
    with pytest.raises(InputError) as caught:
        read_file(path, expected)
    [problem] = caught.value.problems
    return problem


def with_comments(tmp_path, comments, last=False, end="\n"):
    rows = [
        ["id", "comment", "age", "sex"],
        *([str(k), comments.get(k, "ok"), "30", "F"] for k in range(1, 1001)),
    ]
    rows = [[row[0], *row[2:], row[1]] if last else row for row in rows]
    (path := tmp_path / "a.csv").write_bytes("".join(",".join(row) + end for row in rows).encode())
    return path


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "others",
    [
        {901: 'a 5" screen'},
        {901: 'a 5" screen', 950: '6" too'},
        {},
        {901: 'a screen of 5"'},
        {3: '5"'},
        {9: '"a, b"'},
    ],
)
def test_a_stray_quote_never_swallows_rows(others, last, end, tmp_path):
    problem = refusal(with_comments(tmp_path, {2: '"too long', **others}, last, end))
    assert (problem.code, "line 3 " in problem.message) == ("file-quotes", True)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_quote_within_a_cell_is_a_character_whatever_their_count(count, tmp_path):
    comments = dict.fromkeys(range(5, 5 + count), 'a 5" screen') | {20: ' "one, two"', 30: '"a,\nb, c, d"'}
    found = read_file(with_comments(tmp_path, comments))[0]["comment"]
    assert (len(found), *found[[4, 19, 29]]) == (1000, 'a 5" screen', "one, two", "a,\nb, c, d")


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.text('ab",; \n', max_size=6), min_size=3, max_size=8), st.sampled_from(",;\t|"))
def test_what_a_csv_writer_writes_is_read_back(tmp_path_factory, texts, separator):
    stream = io.StringIO()
    rows = [["id", "age", "comment", "sex"], *([k, 30, text, "F"] for k, text in enumerate(texts))]
    csv.writer(stream, delimiter=separator).writerows(rows)
    (path := tmp_path_factory.getbasetemp() / "a.csv").write_bytes(stream.getvalue().encode())
    assert read_file(path)[0]["comment"].fillna("").tolist() == texts


def test_spare_separators_keep_the_rows_in_order_and_a_ragged_row_has_its_line(tmp_path):
    (path := tmp_path / "a.csv").write_text('id,a,b\n1,x,y,,\n\n2,"p\nq",y\n \n3,"r\ns",y,\n4,x,\n')
    assert read_file(path)[0]["a"].tolist() == ["x", "p\nq", "r\ns", "x"]
    path.write_text(path.read_text() + "4,x\n")
    assert "Line 10 has 2 cells" in refusal(path).message


EXTRA_ROWS = {
    "wordings": [["ResponseID", *(f"What is your {name}?" for name in NAMES[1:])]],
    "japanese": [["回答ID", "性別", "地域", "学歴", "子供の数", "年齢", "収入", "喫煙"]],
    "two": [[f"Frage {name}" for name in NAMES], [f"QID{k}_TEXT" for k in range(len(NAMES))]],
    "responses": [["", *["Response"] * 4, "Open-Ended Response", "Open-Ended Response", "Response"]],
    "antwort": [["", *["Antwort"] * 7]],
}


@pytest.mark.parametrize("ending", [".csv", ".xlsx", ".parquet", ".sav"])
@pytest.mark.parametrize("kind", EXTRA_ROWS)
def test_extra_header_rows_are_never_data(kind, ending, tmp_path):
    frame = pd.concat([pd.DataFrame(EXTRA_ROWS[kind], columns=NAMES), people(40, 1).astype(object)])
    path, texts = tmp_path / f"a{ending}", frame.astype("str").reset_index(drop=True)
    {
        ".csv": lambda: frame.to_csv(path, index=False),
        ".xlsx": lambda: frame.to_excel(path, index=False),
        ".parquet": lambda: texts.to_parquet(path),
        ".sav": lambda: pyreadstat.write_sav(texts, path),
    }[ending]()
    found, book = read_file(path)
    assert (list(found), found["id"].astype(float).tolist()) == (NAMES, list(range(1, 41)))
    assert book.header_rows == len(EXTRA_ROWS[kind])
    assert book.variable_labels.get("sex") == (
        None if kind in ("responses", "antwort") else frame["sex"].iloc[0]
    )


@pytest.mark.parametrize("expected", [(), ("Respondent ID", "Your age?")])
@pytest.mark.parametrize("options", [2, 12])
def test_surveymonkey_is_read_with_the_first_rows_names(options, expected, tmp_path):
    pets = [f"Pet {letter}" for letter in "ABCDEFGHIJKL"[:options]]
    rows = [
        ["Respondent ID", "Your sex?", "Your age?", "Which pets?", *[""] * (options - 1)],
        ["", "Response", "Open-Ended Response", *pets],
        *([1000 + k, "FM"[k % 2], 20 + k, *(pet * (k % 4 != 1) for pet in pets)] for k in range(30)),
    ]
    pd.DataFrame(rows).to_csv(path := tmp_path / "a.csv", index=False, header=False)
    found = read_file(path, expected)[0]
    assert (len(found), list(found)[:5]) == (30, [*rows[0][:4], "Which pets? - Pet B"])


@pytest.mark.parametrize("identifier", [7, "R_0000"])
def test_a_first_respondent_who_refused_everything_is_data(identifier, tmp_path):
    frame = people(40, 1).astype(object)
    frame["id"] = frame["id"].map(lambda k: k + 10 if identifier == 7 else f"R_{k:04}")
    frame.iloc[0] = [identifier, *["Refused"] * 7]
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    assert len(read_file(path)[0]) == 40


def test_dates_and_durations_are_read_as_they_are(tmp_path):
    frame = pd.DataFrame({"day": [22000.0, 99_999_999, np.nan], "at": [1.9e12, 9e18, 0]})
    pyreadstat.write_dta(frame, tmp_path / "a.dta", variable_format={"day": "%td", "at": "%tc"})
    found = read_file(tmp_path / "a.dta")[0]
    assert found["day"].fillna("").tolist() == ["2020-03-26", "99999999", ""]
    assert found["at"].tolist() == ["2020-03-16 17:46:40", "9000000000000000000", "1960-01-01"]
    frame = pd.DataFrame({"took": [108_600.0, -90, 61.5], "day": [13_797_216_000.0, 86_400, 0]})
    formats, missing = {"took": "TIME8", "day": "ADATE10"}, {"day": [{"lo": 0, "hi": 1e6}]}
    pyreadstat.write_sav(frame, tmp_path / "a.sav", variable_format=formats, missing_ranges=missing)
    found, book = read_file(tmp_path / "a.sav")
    assert found["took"].tolist() == ["30:10:00", "-00:01:30", "00:01:01.500000"]
    assert [book.missing["day"].holds(day) for day in found["day"]] == [False, True, True]


def test_special_missing_values_in_a_transport_file_are_kept(tmp_path):
    pyreadstat.write_xport(pd.DataFrame({"age": [30.0, 1, 2, np.nan, 40]}), path := tmp_path / "a.xpt")
    one, two = (struct.pack(">Q", 0x41 << 56 | k << 52) for k in (1, 2))
    path.write_bytes(path.read_bytes().replace(one + two, b"R" + bytes(7) + b"_" + bytes(7)))
    found, book = read_file(path)
    assert found["age"].fillna("").tolist() == ["30", ".R", "._", "", "40"]
    assert sorted(book.missing["age"].codes) == [".R", "._"]


@pytest.mark.parametrize("word", [b"Zurich", b"Wording"])
def test_a_stray_byte_in_a_labelled_file_is_blamed_on_the_encoding(word, tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"city": ["Zurich"]}), path := tmp_path / "a.sav", column_labels=["Wording"]
    )
    path.write_bytes(path.read_bytes().replace(word, word[:1] + b"\xfc" + word[2:]))
    assert refusal(path).code == "file-encoding"
    found, book = read_file(path, encoding="latin1")
    assert "ü" in found["city"][0] + book.variable_labels["city"]


@pytest.mark.parametrize("cell", ["XFD1048576", "H90000"])
def test_a_far_cell_on_another_sheet_does_no_harm(cell, tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        notes, data = book.add_worksheet("Notes"), book.add_worksheet("Data")
        notes.write("A1", "Wave 3")
        notes.write(cell, "x")
        for row in range(41):
            data.write_row(row, 0, [row, 30] if row else ["id", "age"])
    assert read_file(path)[0].shape == read_file(path, ["id", "age"])[0].shape == (40, 2)
    if cell.startswith("XFD"):
        assert "stray cell" in refusal(path, ["sex", "region"]).message


@pytest.mark.parametrize(("start", "line"), [(b"", 1), (b"id,a\n1,x\n2,", 3)])
def test_an_endless_line_is_refused_as_such(start, line, tmp_path):
    (path := tmp_path / "a.csv").write_bytes(start + b"x" * (MAX_LINE_BYTES + 1))
    assert refusal(path).message.startswith(f"Line {line} is longer")


def test_wordings_in_a_frame_are_left_out_and_that_is_recorded():
    probability, opt_in = samples()
    worded = pd.concat([pd.DataFrame(EXTRA_ROWS["wordings"], columns=NAMES), opt_in.astype("str")])
    tables = validated(study(), probability, worded)
    assert tables["outcomes"].equals(validated(study(), probability, opt_in)["outcomes"])
    assert changes(tables, "drop") == {("nonprobability", "header", "rows of wordings or import ids"): 1}


@pytest.mark.parametrize("below", ["", ",,,,,,\n", "Total,,,,6000,9e6,\n"])
def test_rows_without_ids_are_numbered_and_that_is_recorded(below, tmp_path):
    probability, opt_in = samples()
    (path := tmp_path / "n.csv").write_text(opt_in.drop(columns="id").to_csv(index=False) + below, "utf-8")
    tables = validated(study(nonprobability={"file": path}), probability.drop(columns="id"))
    assert tables["covariates"].equals(validated(study(), probability, opt_in)["covariates"])
    assert list(changes(tables, "number").values()) == [120, 90]
    assert problems(study(nonprobability={"file": path, "id": "key"}), probability)[0].code == "column-absent"


def test_a_note_below_the_table_is_not_numbered():
    probability, opt_in = (frame.drop(columns="id") for frame in samples())
    opt_in.loc[120, "sex"] = "Source: wave 3"
    assert problems(study(), probability, opt_in)[0].code == "id-missing"


def test_a_blank_row_and_a_rule_among_the_header_rows_are_passed_over(tmp_path):
    header, body = people(40, 1).to_csv(index=False).split("\n", 1)
    (path := tmp_path / "a.csv").write_text(
        f"{header}\n\n{','.join(EXTRA_ROWS['wordings'][0])}\n,,-,--,,,,\n{body}", "utf-8"
    )
    found, book = read_file(path)
    assert (len(found), book.variable_labels["age"]) == (40, "What is your age?")


def test_the_rare_first_rows_of_a_sorted_table_are_data(tmp_path):
    rows = [
        ("sex", "F", "People", 51),
        ("sex", "M", "People", 49),
        *(("age", k, "Years", 2) for k in range(50)),
    ]
    pd.DataFrame(rows, columns=["variable", "level", "unit", "share"]).to_csv(
        path := tmp_path / "t.csv", index=False
    )
    assert len(read_file(path)[0]) == 52

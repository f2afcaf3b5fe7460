import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from files.survey_files import (
    EDUCATION,
    REGIONS,
    SEXES,
    TARGETS,
    changes,
    problems,
    samples,
    study,
    validated,
)

import svyblend
from svyblend.readers import limits
from svyblend.readers.ingest import with_file_names
from svyblend.readers.numbers import Notation, parse_numbers
from svyblend.readers.read import read_file
from svyblend.study.schema import load_study

LEVELS = {"sex": SEXES, "region": REGIONS, "educ": EDUCATION, "smoker": ["Yes", "No"]}
LABELS = {name: dict(enumerate(levels, 1)) for name, levels in LEVELS.items()}
INLINE = {
    name: dict(zip(rows["level"], rows["total"], strict=True)) for name, rows in TARGETS.groupby("variable")
}


def coded(frame):
    codes = {name: {label: float(code) for code, label in labels.items()} for name, labels in LABELS.items()}
    return frame.assign(**{name: frame[name].map(codes[name]) for name in codes if name in frame})


def text(change=lambda written: written, encoding="utf-8", **options):
    return lambda frame, path: path.write_bytes(change(frame.to_csv(index=False, **options)).encode(encoding))


def sloppy(frame, path):
    frame = frame.map(lambda cell: f" {cell.upper()}  " if isinstance(cell, str) else cell)
    frame.rename(columns=lambda name: f" {name.title()} ").to_csv(path, index=False)


def qualtrics(frame, path):
    wording = [f"What is your\n{name}, please?" for name in frame]
    extra = pd.DataFrame([wording, [json.dumps({"ImportId": name}) for name in frame]], columns=frame.columns)
    pd.concat([extra, frame]).to_csv(path, index=False)


def titled_workbook(frame, path):
    with pd.ExcelWriter(path) as writer:
        pd.DataFrame({"Notes": ["Wave 3"]}).to_excel(writer, sheet_name="About", index=False)
        frame.to_excel(writer, sheet_name="Data", index=False, startrow=3, startcol=1)
        writer.sheets["Data"].write(0, 0, "Health survey")


def spss(frame, path):
    frame = coded(frame).fillna({"smoker": 9, "income": -1})
    labels = LABELS | {"smoker": LABELS["smoker"] | {9: "Refused"}}
    missing = {"smoker": [9], "income": [{"lo": -9, "hi": -1}]} if "smoker" in frame else None
    pyreadstat.write_sav(frame, path, variable_value_labels=labels, missing_ranges=missing)


def stata(frame, path):
    frame = coded(frame)
    lettered = {
        name: frame[name].astype(object).fillna("a") for name in ("smoker", "income") if name in frame
    }
    letters = {name: ["a"] for name in lettered}
    pyreadstat.write_dta(
        frame.assign(**lettered), path, variable_value_labels=LABELS, missing_user_values=letters
    )


FORMS = {
    "plain.csv": text(),
    "tabs.tsv": text(sep="\t"),
    "decimal-commas.csv": text(sep=";", decimal=","),
    "byte-order-mark.csv": text(encoding="utf-8-sig"),
    "windows-1252.csv": text(encoding="cp1252"),
    "utf-16.txt": text(encoding="utf-16", sep="\t"),
    "crlf.csv": text(lineterminator="\r\n"),
    "empty-rows.csv": text(lambda written: written.replace("\n", "\n\n", 3) + ",,\n \n"),
    "trailing-commas.csv": text(lambda written: written.replace("\n", ",\n").replace(",\n", "\n", 1)),
    "title.csv": text(lambda written: "Health survey, wave 3\nExported:,2027-01-02\n\n" + written),
    "floats.csv": lambda frame, path: frame.astype(
        dict.fromkeys(frame.select_dtypes("number"), float)
    ).to_csv(path),
    "sloppy.csv": sloppy,
    "qualtrics.csv": qualtrics,
    "plain.parquet": lambda frame, path: frame.to_parquet(path),
    "titled.xlsx": titled_workbook,
    "labelled.sav": spss,
    "labelled.dta": stata,
    "transport.XPT": lambda frame, path: pyreadstat.write_xport(frame, path),
}


def from_files(probability, nonprobability, **sections):
    return study(probability={"file": probability}, nonprobability={"file": nonprobability}, **sections)


def saved(folder, *writers):
    """Both samples as files, each by its name and writer."""
    paths = [folder / f"{index}-{name}" for index, (name, _) in enumerate(writers)]
    for frame, path, (_, write) in zip(samples(), paths, writers, strict=True):
        write(frame, path)
    return paths


@pytest.fixture(scope="module")
def clean():
    return svyblend.weight(*samples(), study(rake={"targets": INLINE}))


def assert_same_result(keys, clean, probability=None, nonprobability=None):
    result = svyblend.weight(probability, nonprobability, keys)
    pd.testing.assert_frame_equal(result.weights, clean.weights, check_exact=True)
    assert sorted(result.estimates["estimate"]) == sorted(clean.estimates["estimate"])


@pytest.mark.parametrize("name", FORMS)
def test_every_format_and_form_gives_the_same_weights(name, tmp_path, clean):
    FORMS[name](TARGETS, targets := tmp_path / f"targets-{name}")
    paths = saved(tmp_path, (name, FORMS[name]), (name, FORMS[name]))
    assert_same_result(from_files(*paths, rake={"targets": targets}), clean)
    assert_same_result(from_files(*paths, rake={"targets": INLINE}), clean, nonprobability=samples()[1])


def test_one_sample_may_be_coded_and_the_other_labelled(tmp_path, clean):
    paths = saved(
        tmp_path,
        ("p.csv", lambda frame, path: coded(frame).fillna({"smoker": 9}).to_csv(path)),
        ("n.sav", spss),
    )
    by_code = INLINE | {"sex": {"1": 96_600, "2": 103_400}}
    keys = from_files(*paths, rake={"targets": by_code}, covariates={"educ": {"ordinal": [1, 2, 3]}})
    assert_same_result(keys, clean)


def test_a_file_gives_what_pandas_reads_from_it(tmp_path):
    frames = [frame.assign(age=frame["age"] / 7, smoker=frame["age"] > 50) for frame in samples()]
    paths = [tmp_path / "p.csv", tmp_path / "n.csv"]
    for frame, path in zip(frames, paths, strict=True):
        frame.to_csv(path, index=False)
    read = [pd.read_csv(path) for path in paths]
    assert_same_result(from_files(*paths), svyblend.weight(*read, study()))


@pytest.mark.parametrize(
    ("header", "separator", "values"),
    [
        ("total", ",", '"96,600" "103,400" "50,000" "70,000" "80,000"'),
        ("total", ";", "96.600 103.400 50.000 70.000 80.000"),
        ("total", ";", "96,600 103,400 50,000 70,000 80,000"),
        ("total", ",", "96'600 103'400 25% 35% 40%"),
        ("Share", ";", "48,3% 51,7% 0,25 0,35 0,4"),
    ],
)
def test_targets_may_have_percent_signs_and_thousands_separators(header, separator, values, tmp_path, clean):
    rows = zip(["sex", "", "region", "", ""], TARGETS["level"], values.split(), strict=True)
    lines = [("variable", "level", header), *((name, f'"{level}"', value) for name, level, value in rows)]
    (path := tmp_path / "targets.csv").write_text("\n".join(map(separator.join, lines)), encoding="utf-8")
    assert_same_result(study(rake={"targets": path, "population": 200_000}), clean, *samples())


@pytest.mark.parametrize(
    ("texts", "notation", "expected"),
    [
        (["1,200", "7"], Notation("", ","), [1200, 7]),
        (["1,200", "7"], Notation("", ";"), [1.2, 7]),
        (["1.200", "7,5"], Notation("", ";"), [1200, 7.5]),
        (["1.200", "7"], Notation(",", ";"), [1200, 7]),
        (["1 200,5", "−3e2"], Notation(), [1200.5, -300]),
        (["1.200", "7"], Notation(",", declared=True), [1200, 7]),
        (["1.200", "7"], Notation("", ";"), None),
        (["1.200", "7"], Notation(",", ","), None),
        (["1,200", "7"], Notation("", "\t"), None),
        (["1.5", "1,5"], Notation("", ";"), None),
    ],
)
def test_a_number_is_read_by_the_evidence_or_not_at_all(texts, notation, expected):
    parsed = parse_numbers(pa.array(texts), notation)
    assert (None if parsed.doubtful else parsed.values.tolist()) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize(
    "word", ["é", "Don’t know", "€5–€10", "Größe", "ÅÄÖ", "São Tomé", "½ £ ° © §§§§", "è€µ…"]
)
@pytest.mark.parametrize("rows", [0, 3000])
def test_encodings_come_out_right(encoding, word, rows, tmp_path):
    (path := tmp_path / "a.csv").write_bytes(
        ("id,answer\n" + "1,Yes\n" * rows + f"2,{word}\n").encode(encoding)
    )
    assert read_file(path)[0]["answer"].iloc[-1] == word


def test_another_encoding_can_be_named(tmp_path):
    (path := tmp_path / "a.csv").write_bytes("id,city\n1,Łódź\n".encode("cp1250"))
    assert read_file(path, encoding="cp1250")[0]["city"].tolist() == ["Łódź"]


def test_cells_are_kept_as_written(tmp_path):
    size = 50_001
    opt_in = samples()[1].sample(size, replace=True, random_state=0).astype({"age": object})
    opt_in["id"], opt_in["smoker"] = (
        [f"{k:05}" for k in range(size)],
        np.resize(["NA", "None", "Yes", "No"], size),
    )
    opt_in.iloc[-1, opt_in.columns.get_loc("age")] = 1.6
    opt_in.to_csv(path := tmp_path / "n.csv", index=False)
    tables = validated(study(nonprobability={"file": path}), samples()[0])
    assert tables["respondents"]["id"][90 + 123] == "00123"
    assert tables["covariates"]["age"].iloc[-1] == 1.6
    assert tables["outcomes"]["smoker"][90:92].tolist() == ["NA", "None"]


def test_declared_text_codes_and_ranges_are_missing(tmp_path):
    probability, opt_in = samples()
    probability.loc[:2, "age"], probability["smoker"] = [97, 98, 99], probability["smoker"].fillna("X")
    missing = {"age": [{"lo": 97, "hi": 99}], "smoker": ["X"]}
    pyreadstat.write_sav(probability, path := tmp_path / "p.sav", missing_ranges=missing)
    tables = validated(study(probability={"file": path}), None, opt_in)
    assert (tables["covariates"]["age"].isna().sum(), tables["covariates"]["age"].max() < 90) == (3, True)
    assert tables["outcomes"]["smoker"].cat.categories.tolist() == ["No", "Yes"]
    assert changes(tables, "missing")["probability", "smoker", "X"] == (probability["smoker"] == "X").sum()
    opt_in.loc[0, "age"] = 98
    assert problems(study(probability={"file": path}), None, opt_in)[0].code == "missing-unclear"
    keys = study(probability={"file": path}, prepare={"age": {"nonprobability": {"missing": []}}})
    assert validated(keys, None, opt_in)["covariates"]["age"].max() == 98


def test_a_code_labelled_as_no_answer_never_counts_as_a_number(tmp_path):
    probability, opt_in = samples()
    probability.loc[:2, "age"] = -9
    pyreadstat.write_dta(
        probability, path := tmp_path / "p.dta", variable_value_labels={"age": {-9: "Refused"}}
    )
    assert problems(study(probability={"file": path}), None, opt_in)[0].count == 3
    keys = study(probability={"file": path, "missing": "Refused"})
    assert validated(keys, None, opt_in)["covariates"]["age"].isna().sum() == 3


@pytest.mark.parametrize("kind", ["nominal", {"ordinal": [1, 2, 3, 4, 5]}])
def test_points_that_share_a_label_stay_apart(kind, tmp_path):
    probability, opt_in = (frame.assign(trust=frame["id"] % 5 + 1) for frame in samples())
    labels = {"trust": {1: "None", 2: "Some", 3: "Some", 4: "Some", 5: "Full"}}
    pyreadstat.write_sav(probability, path := tmp_path / "p.sav", variable_value_labels=labels)
    keys = study(probability={"file": path}, outcomes={"trust": kind})
    assert validated(keys, None, opt_in)["outcomes"]["trust"].value_counts().tolist() == [42] * 5
    worded = opt_in.assign(trust=opt_in["trust"].map(labels["trust"]))
    assert problems(keys, None, worded)[0].code == "level-ambiguous"


def test_a_row_of_totals_is_no_respondent(tmp_path):
    (path := tmp_path / "n.csv").write_text(
        samples()[1].to_csv(index=False) + "Total,,,,,6000,9e6,\n", "utf-8"
    )
    tables = validated(study(nonprobability={"file": path}), samples()[0])
    assert (len(tables["respondents"]), sum(changes(tables, "drop").values())) == (210, 1)


@pytest.mark.parametrize(
    ("name", "content", "code"),
    [
        ("a.csv", b"", "file-empty"),
        ("a.csv", b"id,sex,age\n", "no-rows"),
        ("a.csv", b"id,sex,age\n1,Male,30\n2,Male,30,5\n3,Male", "file-ragged"),
        ("a.csv", b'id,sex,age\n1,"Male,30\n2,Male,30\n', "file-quotes"),
        ("a.csv", b"id,sex,sex\n1,Male,Female\n", "column-repeated"),
        ("a.csv", b",".join([b"x"] * (limits.MAX_COLUMNS + 1)), "too-large"),
        ("a.csv", bytes(range(256)) * 9, "file-encoding"),
        ("a.docx", b"text", "file-format"),
        *(
            (f"a.{ending}", b"not such a file" * 99, "file-damaged")
            for ending in ("sav", "dta", "xlsx", "parquet")
        ),
        ("a.sas7bdat", None, "file-unreadable"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_by_name(name, content, code, tmp_path):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    keys = study(nonprobability={"file": tmp_path / name})
    found = with_file_names(problems(keys, samples()[0]), load_study(keys))
    assert (found[0].code, found[0].file) == (code, name)


def test_two_fitting_sheets_need_the_key(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "n.xlsx") as writer:
        for size in (50, 60):
            samples()[1][:size].to_excel(writer, sheet_name=f"Wave {size}", index=False)
    assert problems(study(nonprobability={"file": path}), samples()[0])[0].code == "sheet-ambiguous"
    assert (
        len(validated(study(nonprobability={"file": path, "sheet": "wave 50"}), samples()[0])["respondents"])
        == 140
    )

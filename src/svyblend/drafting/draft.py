"""A commented study file, drafted from the data files."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import starmap
from pathlib import Path

from svyblend.core.tables import NONPROBABILITY, PROBABILITY
from svyblend.drafting.design import Design, guess_design, likely_weights
from svyblend.drafting.entry import Entry
from svyblend.drafting.fieldwork import find_fieldwork, suggested_rules
from svyblend.drafting.matching import rename_lines, synonyms
from svyblend.drafting.no_answers import NoAnswers
from svyblend.drafting.profile import Profile
from svyblend.drafting.questionnaire import ABOUT_THE_INTERVIEW, declare, entries_of, try_out
from svyblend.drafting.roles import Roles
from svyblend.drafting.toml_lines import comment, header, line, relative, some
from svyblend.errors import InputError, Problem, raise_problems
from svyblend.readers.cells import name_key
from svyblend.readers.codebook import codebook_tables
from svyblend.readers.read import read_file
from svyblend.stages.validate import non_questions
from svyblend.stages.validate.findings import Findings
from svyblend.stages.validate.sample import DEFAULT_ID, RawSample
from svyblend.study.data import SampleColumns
from svyblend.study.inputs import label_files

NO_ROWS = Problem("no-rows", "It has no respondents.", "Check that this is the right file.")


@dataclass(eq=False)
class DraftFile:
    path: Path
    sample: RawSample
    columns: list[Profile]
    design: Design


def draft_study(
    paths: Sequence[Path],
    folder: Path,
    targets: Path | None = None,
    reference: Path | None = None,
    opt_in: bool | None = None,
) -> str:
    """`folder` is where the study will lie. The first file is the probability sample, unless `opt_in`.

    By default a file alone is a probability sample if it has a weight.
    """
    files = _open(paths, opt_in)
    nonresponse = _nonresponse_lines(files[0])
    samples = [file.sample for file in files]
    design = {name_key(each.name) for file in files for each in file.design.columns}
    entries = entries_of([each for file in files for each in file.columns], design)
    questions = [entry for entry in entries if not entry.left_out]
    no_answers = NoAnswers(questions)
    no_answers.declare(samples)
    declare(questions)
    for entry in questions:
        if not entry.left_out:
            try_out(entry, samples)

    lines = ["# A draft: check each guess, then run `svyblend check` on this file.", "", "[study]"]
    lines += [line("name", folder.resolve().name or "study"), line("seed", 1), line("method", "auto")]
    for source in (PROBABILITY, NONPROBABILITY):
        if own := [file for file in files if file.sample.source == source]:
            lines += _sample_lines(own, files[0], folder)
    lines += nonresponse
    for name, keys in suggested_rules(files[-1].columns):
        lines += ["", *(f"# {text}" for text in (header("screen", name), *starmap(line, keys.items())))]
    if no_answers.guessed:
        text = f"EDIT: {some(no_answers.guessed, 12)} have no labels, but lie off the scale of several questions."
        lines += ["", comment(text), "# Where they do, they are listed as missing under [prepare]."]
    lines += Roles(entries, samples, targets, reference).lines(folder) + _ignored_lines(files, entries)
    return "\n".join([*lines, "", "[variance]", line("replicates", 200), *files[0].design.variance_lines, ""])


def _open(paths: Sequence[Path], opt_in: bool | None) -> list[DraftFile]:
    tables, problems = [], list[Problem]()
    for path in paths:
        try:
            frame, book = read_file(path)
            tables.append({"raw_file": frame} | codebook_tables({"file": book}))
            problems += [] if len(frame) else [replace(NO_ROWS, file=path.name)]
        except InputError as error:
            problems += error.problems
    raise_problems(problems)
    findings, files = Findings(), list[DraftFile]()
    first = RawSample(PROBABILITY, tables[0], SampleColumns(), findings, "file")
    if opt_in is None:
        opt_in = len(paths) == 1 and not likely_weights(_columns(first))
    for index, (path, own, label) in enumerate(zip(paths, tables, _labels(paths, opt_in), strict=True)):
        source = NONPROBABILITY if opt_in or index else PROBABILITY
        sample = RawSample(source, own, SampleColumns(), findings, "file", label)
        if rename := synonyms(first, sample):
            sample = RawSample(source, own, SampleColumns(rename=rename), findings, "file", label)
        files.append(DraftFile(path, sample, columns := _columns(sample), guess_design(columns, source)))
    return files


def _columns(sample: RawSample) -> list[Profile]:
    return [Profile(sample, place) for place in range(len(sample.names) - sample.is_numbered)]


def _labels(paths: Sequence[Path], opt_in: bool) -> list[str | None]:
    """The study's name for each of several opt-in files."""
    several = paths[not opt_in :]
    if len(several) < 2:
        return [None] * len(paths)
    try:
        return [*[None] * (not opt_in), *label_files(several)]
    except ValueError:
        raise InputError(
            Problem("file-repeated", "Two opt-in files have one name.", "List each once.")
        ) from None


def _nonresponse_lines(file: DraftFile) -> list[str]:
    """If the file holds everyone drawn, only its respondents are looked at from here on."""
    design = {each.name for each in file.design.columns}
    if file.sample.source != PROBABILITY or not (found := find_fieldwork(file.columns, design)):
        return []
    file.design.columns += [each for each in file.columns if each.name == found.keys["disposition"]]
    file.sample.keep(found.responded)
    file.columns = _columns(file.sample)
    return [
        "",
        "[nonresponse]",
        *(line(key, value, found.notes.get(key, "")) for key, value in found.keys.items()),
    ]


def _sample_lines(files: Sequence[DraftFile], first: DraftFile, folder: Path) -> list[str]:
    source, paths = files[0].sample.source, [relative(file.path, folder) for file in files]
    if len(files) == 1:
        return [
            "",
            header(source),
            line("file", paths[0]),
            *_file_lines(files[0], first, files[0].design.lines),
        ]
    lines = ["", header(source), line("file", paths, "each file is a vendor, unless a column names them")]
    lines += next((file.design.lines for file in files if file.design.lines), [])
    for file in files:
        lines += ["", header(source, "by_file", file.sample.label or ""), *_file_lines(file, first, [])]
    return lines


def _file_lines(file: DraftFile, first: DraftFile, design_lines: list[str]) -> list[str]:
    settings, design = file.sample.settings, file.design
    numbered = file.sample.is_numbered and design.id == DEFAULT_ID
    lines = [
        comment(design.id_note.capitalize() + ".") if numbered else line("id", design.id, design.id_note)
    ]
    lines += design_lines
    lines += [line("missing", settings.missing, "these mean no answer")] if settings.missing else []
    return lines + (rename_lines(file.columns, first.columns, settings.rename) if file is not first else [])


def _ignored_lines(files: Sequence[DraftFile], entries: Sequence[Entry]) -> list[str]:
    """The default method protects every column that both samples have, unless it is told that one is no question."""
    if len({file.sample.source for file in files}) < 2:
        return []
    named = {name for file in files for name in file.design.named}
    names = [each.name for each in files[0].design.columns if each.name not in named]
    names += [entry.name for entry in entries if entry.left_out == ABOUT_THE_INTERVIEW]
    # A run knows the usual names by itself, and its summary lists whatever the study ignores.
    names = [name for name in names if not non_questions.by_name(name)]
    shared = [
        name for name in dict.fromkeys(names) if any(file.sample.find(name) is not None for file in files[1:])
    ]
    return ["", "[questions]", line("ignore", shared, "these seem to be no questions")] if shared else []

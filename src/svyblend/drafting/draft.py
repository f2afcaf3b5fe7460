"""A commented study file, drafted from the data files."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import starmap
from pathlib import Path

from svyblend.core.tables import NONPROBABILITY, PROBABILITY
from svyblend.drafting.demographics import demographics
from svyblend.drafting.design import Design, guess_design, likely_weights
from svyblend.drafting.entry import Entry
from svyblend.drafting.fieldwork import find_fieldwork, suggested_rules
from svyblend.drafting.matching import rename_lines, synonyms
from svyblend.drafting.no_answers import NoAnswers
from svyblend.drafting.population import Reference, Targets, impute_if_needed
from svyblend.drafting.profile import Profile
from svyblend.drafting.questionnaire import declare, entries_of, try_out
from svyblend.drafting.toml_lines import comment, header, line, relative, some
from svyblend.errors import InputError, Problem, raise_problems
from svyblend.readers.cells import name_key
from svyblend.readers.codebook import codebook_tables
from svyblend.readers.read import read_file
from svyblend.stages.validate.findings import Findings
from svyblend.stages.validate.sample import DEFAULT_ID, Sample
from svyblend.study.data import SampleColumns
from svyblend.study.inputs import label_files

MAX_EMPTY = 0.3
MIN_DEMOGRAPHICS, MAX_PLAIN_COVARIATES = 3, 12
MAX_GROUPS = 12


@dataclass(eq=False)
class DraftFile:
    path: Path
    sample: Sample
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
    variance = ["", "[variance]", line("replicates", 200), *files[0].design.variance_lines, ""]
    return "\n".join(
        lines
        + _variable_lines(entries, samples, folder, targets, reference and Reference(reference))
        + variance
    )


def _open(paths: Sequence[Path], opt_in: bool | None) -> list[DraftFile]:
    tables, problems = [], list[Problem]()
    for path in paths:
        try:
            frame, book = read_file(path)
            tables.append({"raw_file": frame} | codebook_tables({"file": book}))
            if not len(frame):
                problems.append(
                    Problem(
                        "no-rows", "It has no respondents.", "Check that this is the right file.", path.name
                    )
                )
        except InputError as error:
            problems += error.problems
    raise_problems(problems)
    findings, files = Findings(), list[DraftFile]()
    first = Sample(PROBABILITY, tables[0], SampleColumns(), findings, "file")
    if opt_in is None:
        opt_in = len(paths) == 1 and not likely_weights(_columns(first))
    for index, (path, own, label) in enumerate(zip(paths, tables, _labels(paths, opt_in), strict=True)):
        source = NONPROBABILITY if opt_in or index else PROBABILITY
        sample = Sample(source, own, SampleColumns(), findings, "file", label)
        if rename := synonyms(first, sample):
            sample = Sample(source, own, SampleColumns(rename=rename), findings, "file", label)
        files.append(DraftFile(path, sample, columns := _columns(sample), guess_design(columns, source)))
    return files


def _columns(sample: Sample) -> list[Profile]:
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


def _variable_lines(
    entries: list[Entry],
    samples: Sequence[Sample],
    folder: Path,
    path: Path | None,
    reference: Reference | None,
) -> list[str]:
    sources = {sample.source for sample in samples}
    shared = [
        each
        for each in entries
        if each.asked_everywhere and not each.left_out and each.empty_share <= MAX_EMPTY
    ]
    topics = demographics(shared)
    targets = path and Targets(path, entries, topics, samples)
    raked = targets.entries if targets else []
    replaced = {
        entry.rule["column"] for entry in raked if "column" in entry.rule and "bands" not in entry.rule
    }
    covariates = list(dict.fromkeys([*(each for each in topics if each.name not in replaced), *raked]))
    doubt = []
    if len(covariates) < MIN_DEMOGRAPHICS and len(sources) == 2:
        doubt = ["# EDIT: few columns look like demographics, so choose the covariates yourself."]
        if len(shared) <= MAX_PLAIN_COVARIATES or not covariates:
            covariates = list(dict.fromkeys([*covariates, *shared[:MAX_PLAIN_COVARIATES]]))
    levelled = [each for each in covariates if len(each.levels) > 1]
    margins = [each for each in levelled if reference and reference.has(each) and each not in raked]
    for entry in margins:
        impute_if_needed(entry)
    if reference and sources == {NONPROBABILITY}:
        covariates = [each for each in covariates if reference.has(each)]
    covariates = [each for each in covariates if each.asked_everywhere]
    outcomes = [each for each in entries if each not in covariates + raked and each.name not in replaced]
    outcomes.sort(key=lambda entry: bool(entry.left_out))

    lines = reference.lines(folder, samples[0].settings.missing) if reference else []
    lines += [
        "",
        comment(_COVARIATES[len(sources)]),
        _KINDS,
        *doubt,
        "[covariates]",
        *map(_entry_line, covariates),
    ]
    lines += ["", "# What to estimate.", "[outcomes]", *map(_entry_line, outcomes)]
    for entry in dict.fromkeys([*covariates, *raked, *entries]):
        lines += _prepare_lines(entry)
    lines += _rake_lines(
        path and relative(path, folder), targets.doubts if targets else [], margins, sources, reference
    )
    groups = [each.name for each in levelled if each in covariates and len(each.levels) <= MAX_GROUPS][:2]
    return [*lines, "", "[estimates]", line("by", groups)]


_COVARIATES = {
    1: "The demographics.",
    2: "Asked in both samples, and used to make the opt-in sample resemble the probability sample.",
}
_KINDS = '# A kind is "nominal", "numeric", "ordinal" (in the order of its codes) or { ordinal = ["Low", "High"] }.'


def _rake_lines(
    targets: str | None,
    doubts: list[str],
    margins: list[Entry],
    sources: set[str],
    reference: Reference | None,
) -> list[str]:
    lines = [line("targets", targets)] if targets else []
    lines += [comment(f"EDIT: {doubt}") for doubt in doubts]
    if reference:
        note = "from the reference" if margins else "EDIT: name some columns of the reference"
        lines.append(line("margins", [entry.name for entry in margins], note))
    if lines:
        return ["", "[rake]", *lines]
    example = "a file with the columns variable, level and total"
    if PROBABILITY in sources:
        return [
            "",
            "# Without targets the base weights are final.",
            "# [rake]",
            "# " + line("targets", "margins.csv", example),
        ]
    return [
        "",
        "[rake]",
        line("targets", "margins.csv", f"EDIT: an opt-in sample alone needs {example}, or a [reference]"),
    ]


def _entry_line(entry: Entry) -> str:
    if entry.left_out:
        return "# " + line(entry.name, entry.declaration, f"left out: it {entry.left_out}")
    return line(entry.name, entry.declaration, "; ".join(filter(None, entry.notes)))


def _prepare_lines(entry: Entry) -> list[str]:
    if entry.left_out or not (entry.rule or entry.rule_comments):
        return []
    keys = [line(key, value, entry.rule_notes[key]) for key, value in entry.rule.items()]
    return ["", *([header("prepare", entry.name)] if keys else []), *keys, *entry.rule_comments]

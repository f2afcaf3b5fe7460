"""Writing an export: all of its files, or none."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pyreadstat import PyreadstatError, ReadstatError

from svyblend.core.stage import Tables
from svyblend.disclosure.identifiers import identifying
from svyblend.disclosure.public import PublicTables
from svyblend.errors import InputError, Problem, SvyblendError, raise_problems, suggest
from svyblend.export.capacity import holdable_labels, holdable_values
from svyblend.export.declarations import DECLARATIONS
from svyblend.export.destination import all_or_none
from svyblend.export.fields import Field, with_distinct_names
from svyblend.export.labelled import for_spss, for_stata, write_spss, write_stata
from svyblend.export.plain import for_csv, write_csv, write_excel, write_parquet, write_rows
from svyblend.export.respondents import respondents
from svyblend.readers.cells import name_key
from svyblend.readers.ingest import study_files
from svyblend.readers.read import FORMATS
from svyblend.study.schema import Study

PROTECTION = ".protection.csv"
_WRITERS: dict[str, tuple[Callable[[Field], list[Field]], Callable[[Path, Sequence[Field]], None]]] = {
    ".csv": (for_csv, write_csv),
    ".parquet": (Field.in_words, write_parquet),
    ".xlsx": (Field.in_words, write_excel),
    ".sav": (for_spss, write_spss),
    ".dta": (for_stata, write_stata),
}


@dataclass(frozen=True)
class Exported:
    files: list[Path]
    left_out: dict[str, str]
    """The direct identifiers that were not written, each with what it holds."""
    long_labels: Sequence[str] = ()
    """The columns with a label that the format cannot hold. The last of the files has those in full."""

    def labels_note(self) -> str:
        names = ", ".join(self.long_labels[:10]) + " and others" * (len(self.long_labels) > 10)
        return f"This format cannot hold some labels of {names}. {self.files[-1].name} has them in full."


def export_respondents(
    study: Study,
    tables: Tables,
    path: Path,
    *,
    replicates: bool = True,
    overwrite: bool = False,
    keep: Sequence[str] = (),
) -> Exported:
    """Write the data, and beside it the lines for R, Stata and svy, and the list of what the weights protect.

    Direct identifiers are left out, unless the study declares them or `keep` names them.
    """
    ending = _ending(path, list(_WRITERS))
    if re.search(r'["`$\\\x00-\x1f]', path.name):
        message, hint = "Stata would read part of this name as a command.", 'Leave out ", `, $ and \\.'
        raise InputError(Problem("export-name", message, hint, file=path.name))
    kind, (adapt, write) = FORMATS[ending], _WRITERS[ending]
    found = respondents(study, tables, replicates)
    columns = found.keys + found.answers
    left_out = _identifiers(study, columns, keep)
    written = [
        adapted
        for field in columns
        if field.name not in left_out
        for part in holdable_values(field, kind)
        for adapted in adapt(part)
    ]
    ours = [field.name for field in found.keys + found.weights]
    named = with_distinct_names(written + found.weights, ours, kind in ("SPSS", "Stata"))
    fields, in_full = holdable_labels(named, kind)
    beside = {suffix: lines(path.name, kind, fields, found.design) for suffix, lines in DECLARATIONS.items()}
    listed = {PROTECTION: PublicTables(study, tables)["protection"]} if "protection" in tables else {}
    suffixes = ("", *beside, *listed, *[".labels.csv"] * bool(in_full))
    paths = [path.with_name(path.name + suffix) for suffix in suffixes]
    with all_or_none(paths, overwrite=overwrite, inputs=study_files(study).values()) as folder:
        try:
            write(folder / path.name, fields)
        except (ReadstatError, PyreadstatError) as error:
            hint = "Check the free space." if "unable to" in str(error).lower() else "Use another format."
            raise SvyblendError(
                Problem("export-failed", f"It cannot be written: {error}.", hint, path.name)
            ) from None
        for suffix, text in beside.items():
            (folder / (path.name + suffix)).write_text(text, encoding="utf-8")
        for suffix, table in listed.items():
            rows = table.astype("str").fillna("").itertuples(index=False)
            write_rows(folder / (path.name + suffix), tuple(table.columns), list(rows))
        if in_full:
            write_rows(folder / paths[-1].name, ("variable", "code", "label"), in_full)
    return Exported(paths, left_out, list(dict.fromkeys(name for name, _, _ in in_full)))


def write_file(
    study: Study, path: Path, writers: Mapping[str, Callable[[Path], object]], overwrite: bool
) -> Path:
    """One file, by the writer for its ending."""
    write = writers[_ending(path, list(writers))]
    with all_or_none([path], overwrite=overwrite, inputs=study_files(study).values()) as folder:
        write(folder / path.name)
    return path


def _ending(path: Path, known: list[str]) -> str:
    if path.suffix.lower() not in known:
        message, hint = "Its ending names no format that can be written.", f"Use {', '.join(known)}."
        raise InputError(Problem("file-format", message, hint, file=path.name))
    return path.suffix.lower()


def _identifiers(study: Study, fields: Sequence[Field], keep: Sequence[str]) -> dict[str, str]:
    """The columns to leave out, each with what it holds."""
    names = {name_key(field.name): field.name for field in fields}
    raise_problems(
        Problem("column-absent", f"There is no column {name!r} to keep.", suggest(name, names.values()))
        for name in keep
        if name_key(name) not in names
    )
    design = [getattr(study.probability, key, None) for key in ("strata", "psu")]
    kept = {
        name_key(name)
        for name in (*keep, *study.covariates, *study.outcomes, *study.estimates.by, *design)
        if name
    }
    return {
        field.name: kind
        for field in fields
        if name_key(field.name) not in kept
        and (kind := identifying(field.name, field.label, field.values, bool(field.value_labels)))
    }

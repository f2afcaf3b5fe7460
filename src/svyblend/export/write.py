"""Writing an export: all of its files, or none."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from pyreadstat import PyreadstatError, ReadstatError

from svyblend.core.stage import Tables
from svyblend.errors import InputError, Problem, SvyblendError, raise_problems
from svyblend.export.crosstabs import write_crosstabs
from svyblend.export.declarations import DECLARATIONS
from svyblend.export.fields import Field, with_distinct_names
from svyblend.export.labelled import for_spss, for_stata, write_spss, write_stata
from svyblend.export.plain import for_csv, write_csv, write_excel, write_parquet
from svyblend.export.respondents import respondents
from svyblend.readers.ingest import study_files
from svyblend.readers.read import FORMATS
from svyblend.study.schema import Study

_WRITERS: dict[str, tuple[Callable[[Field], list[Field]], Callable[[Path, Sequence[Field]], None]]] = {
    ".csv": (for_csv, write_csv),
    ".parquet": (Field.in_words, write_parquet),
    ".xlsx": (Field.in_words, write_excel),
    ".sav": (for_spss, write_spss),
    ".dta": (for_stata, write_stata),
}


def export_respondents(
    study: Study, tables: Tables, path: Path, *, replicates: bool = True, overwrite: bool = False
) -> list[Path]:
    """Write the data, and beside it the lines for R, Stata and svy. Returns the files."""
    ending = _ending(path, list(_WRITERS))
    if re.search(r'["`$\\\x00-\x1f]', path.name):
        message, hint = "Stata would read part of this name as a command.", 'Leave out ", `, $ and \\.'
        raise InputError(Problem("export-name", message, hint, file=path.name))
    paths = [path, *(path.with_name(path.name + suffix) for suffix in DECLARATIONS)]
    kind, (adapt, write) = FORMATS[ending], _WRITERS[ending]
    with _all_or_none(paths, study, overwrite) as folder:
        found = respondents(study, tables, replicates)
        answers = [adapted for field in found.answers for adapted in adapt(field)]
        keys = [adapted for field in found.keys for adapted in adapt(field)]
        ours = [field.name for field in keys + found.weights]
        fields = with_distinct_names(keys + answers + found.weights, ours, kind in ("SPSS", "Stata"))
        try:
            write(folder / path.name, fields)
        except (ReadstatError, PyreadstatError) as error:
            message, hint = f"It cannot be written: {error}.", "Check the free space, or use another format."
            raise SvyblendError(Problem("export-failed", message, hint, file=path.name)) from None
        for script, lines in zip(paths[1:], DECLARATIONS.values(), strict=True):
            (folder / script.name).write_text(lines(path.name, kind, fields, found.design), encoding="utf-8")
    return paths


def export_estimates(study: Study, tables: Tables, path: Path, *, overwrite: bool = False) -> list[Path]:
    _ending(path, [".xlsx"])
    if not study.outcomes:
        raise InputError(Problem("no-estimates", "The run has no estimates.", "Declare some [outcomes]."))
    with _all_or_none([path], study, overwrite) as folder:
        write_crosstabs(folder / path.name, study, tables)
    return [path]


def _ending(path: Path, known: list[str]) -> str:
    if path.suffix.lower() not in known:
        message, hint = "Its ending names no format that can be written.", f"Use {', '.join(known)}."
        raise InputError(Problem("file-format", message, hint, file=path.name))
    return path.suffix.lower()


@contextmanager
def _all_or_none(paths: Sequence[Path], study: Study, overwrite: bool) -> Iterator[Path]:
    """A folder to write in, whose files move into place once all are complete."""
    inputs = {path.resolve() for path in study_files(study).values()}
    problems = []
    for path in paths:
        if path.resolve() in inputs or path.is_dir():
            message = "It is a folder." if path.is_dir() else "It is one of the study's own files."
            problems.append(Problem("file-exists", message, "Choose another name.", file=str(path)))
        elif path.exists() and not overwrite:
            problems.append(
                Problem("file-exists", "It exists.", "Choose another name, or use --force.", str(path))
            )
    raise_problems(problems)
    try:
        paths[0].parent.mkdir(parents=True, exist_ok=True)
        draft = TemporaryDirectory(prefix=".svyblend-", dir=paths[0].parent)
    except OSError as error:
        message = f"Its folder cannot be written to: {error.strerror}."
        raise InputError(
            Problem("file-unwritable", message, "Choose another folder.", str(paths[0]))
        ) from None
    with draft as folder:
        yield Path(folder)
        for path in reversed(paths):
            (Path(folder) / path.name).replace(path)

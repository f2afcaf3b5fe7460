"""The run's own estimates as a workbook, for `svyblend export --estimates`."""

from pathlib import Path

from svyblend.core.stage import Tables
from svyblend.disclosure.public import PublicTables
from svyblend.errors import InputError, Problem
from svyblend.export.plain import refuse_large_sheet, workbook, write_sheet
from svyblend.export.write import Exported, write_file
from svyblend.study.schema import Study
from svyblend.study.tables import BookSettings, TableSettings
from svyblend.tabulation.book import make_book
from svyblend.tabulation.sheets import Sheet, Styles
from svyblend.tabulation.workbook import write_banner, write_notes

_CROSSTABS = {
    "Estimates": "estimate",
    "Standard errors": "se",
    "Lower bounds": "lower",
    "Upper bounds": "upper",
}
_LISTS = {
    "All estimates": "estimates",
    "Totals": "totals",
    "Quantiles": "quantiles",
    "Differences": "differences",
}


def export_estimates(study: Study, tables: Tables, path: Path, *, overwrite: bool = False) -> Exported:
    if not study.outcomes:
        raise InputError(Problem("no-estimates", "The run has no estimates.", "Declare some [outcomes]."))
    write_file(study, path, {".xlsx": lambda draft: _write(study, tables, draft)}, overwrite)
    return Exported([path], {})


def _write(study: Study, tables: Tables, path: Path) -> None:
    questions = dict.fromkeys(study.outcomes, TableSettings(median=False))
    settings = BookSettings(
        banner=[*study.estimates.by], include=[*study.outcomes], questions=questions, decimals=1
    )
    book, public = make_book(study, tables, settings), PublicTables(study, tables)
    with workbook(path) as file:
        styles = Styles(file)
        for name, figure in _CROSSTABS.items():
            if figure == "estimate" or "replicate_scales" in tables:
                write_banner(Sheet(styles, name, book.title), book, figure)
        for name, table in _LISTS.items():
            if table in public and len(frame := public[table]):
                refuse_large_sheet(len(frame), len(frame.columns), "Put fewer variables in [estimates] by.")
                write_sheet(file, name, list(frame.columns), [frame[column].tolist() for column in frame])
        write_notes(Sheet(styles, "Notes", book.title), book)

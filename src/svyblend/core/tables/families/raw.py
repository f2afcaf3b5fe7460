"""The files as read. They may hold anything, for it is `validate` that judges them."""

from svyblend.core.tables import NONPROBABILITY, PROBABILITY
from svyblend.core.tables.cells import Cells
from svyblend.core.tables.columns import COUNT, NON_NEGATIVE, NUMBER, TEXT, Column
from svyblend.core.tables.relations import Relation, counted, ordered
from svyblend.core.tables.table import More, Table

_AS_READ = More("the file's columns")
_PLACE = {"file": TEXT, "column": TEXT}


def _list_the_samples_files(cells: Cells) -> bool:
    read = {
        name for name in cells.tables if name.startswith((f"raw_{PROBABILITY}_", f"raw_{NONPROBABILITY}_"))
    }
    return read <= {f"raw_{name}" for name in cells["file"]}


def _codebook(
    name: str, about: str, columns: dict[str, Column], key: tuple[str, ...], *more: Relation
) -> Table:
    return Table(
        name, "ingest", about, columns, key=key, relations=(counted("raw_codebook_summary", name), *more)
    )


TABLES = (
    Table("raw_probability", "ingest", "The probability file as read.", more=_AS_READ, may_be_empty=True),
    Table(
        "raw_nonprobability", "ingest", "The nonprobability file as read.", more=_AS_READ, may_be_empty=True
    ),
    Table(
        "raw_*",
        "ingest",
        "Any other input as read, such as `raw_nonprobability_alder`.",
        more=_AS_READ,
        may_be_empty=True,
    ),
    Table(
        "raw_files",
        "ingest",
        "The inputs that are one of several, each with the user's name for it.",
        {"file": TEXT, "role": TEXT, "label": TEXT},
        key=("file",),
        relations=(Relation("complete", "file", "cover the samples' files", _list_the_samples_files),),
    ),
    Table("raw_targets", "ingest", "The targets file as read.", more=_AS_READ, may_be_empty=True),
    _codebook(
        "raw_variable_labels", "The files' labels for their columns.", {**_PLACE, "label": TEXT}, (*_PLACE,)
    ),
    _codebook(
        "raw_value_labels",
        "The files' labels for their codes.",
        {**_PLACE, "code": TEXT, "label": TEXT},
        (*_PLACE, "code"),
    ),
    _codebook("raw_missing_codes", "Codes that a file declares missing.", {**_PLACE, "code": TEXT}, ()),
    _codebook(
        "raw_missing_ranges",
        "Ranges that a file declares missing.",
        {**_PLACE, "low": NUMBER.or_infinite, "high": NUMBER.or_infinite},
        (),
        ordered("low", "high"),
    ),
    _codebook(
        "raw_header_rows",
        "How many rows of wordings or import ids were left out below each file's names.",
        {"file": TEXT, "rows": COUNT},
        ("file",),
    ),
    _codebook(
        "raw_notation",
        "How each text file writes numbers.",
        {"file": TEXT, "decimal": TEXT, "separator": TEXT},
        ("file",),
    ),
    Table(
        "raw_codebook_summary",
        "ingest",
        "How many labels, missing codes and such the files gave, by the table that holds them.",
        {"measure": TEXT, "value": NON_NEGATIVE},
        key=("measure",),
    ),
)

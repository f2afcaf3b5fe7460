"""The files as read. They may hold anything, for it is `validate` that judges them."""

from svyblend.core.tables.columns import COUNT, NUMBER, TEXT
from svyblend.core.tables.relations import ordered
from svyblend.core.tables.table import More, Table

_AS_READ = More("the file's columns")
_PLACE = {"file": TEXT, "column": TEXT}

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
    ),
    Table("raw_targets", "ingest", "The targets file as read.", more=_AS_READ, may_be_empty=True),
    Table(
        "raw_variable_labels",
        "ingest",
        "The files' labels for their columns.",
        {**_PLACE, "label": TEXT},
        key=("file", "column"),
    ),
    Table(
        "raw_value_labels",
        "ingest",
        "The files' labels for their codes.",
        {**_PLACE, "code": TEXT, "label": TEXT},
        key=("file", "column", "code"),
    ),
    Table("raw_missing_codes", "ingest", "Codes that a file declares missing.", {**_PLACE, "code": TEXT}),
    Table(
        "raw_missing_ranges",
        "ingest",
        "Ranges that a file declares missing.",
        {**_PLACE, "low": NUMBER.or_infinite, "high": NUMBER.or_infinite},
        relations=(ordered("low", "high"),),
    ),
    Table(
        "raw_header_rows",
        "ingest",
        "How many rows of wordings or import ids were left out below each file's names.",
        {"file": TEXT, "rows": COUNT},
        key=("file",),
    ),
    Table(
        "raw_notation",
        "ingest",
        "How each text file writes numbers.",
        {"file": TEXT, "decimal": TEXT, "separator": TEXT},
        key=("file",),
    ),
)

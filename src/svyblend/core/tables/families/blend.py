"""The summary of any blend."""

from svyblend.core.tables.columns import NUMBER, TEXT
from svyblend.core.tables.relations import includes
from svyblend.core.tables.table import Table

TABLES = (
    Table(
        "blend",
        "composite",
        "Lambda, effective sizes and the opt-in share.",
        {"measure": TEXT, "value": NUMBER},
        key=("measure",),
        relations=(includes("measure", "opt_in_share", "effective_size", "meets_margins"),),
    ),
)

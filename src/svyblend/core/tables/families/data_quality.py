"""What `validate` measures in the data, and the respondents behind the measures."""

from svyblend.core.tables.columns import POSITIVE, SOURCE, TEXT
from svyblend.core.tables.families.diagnostics import MEASURES
from svyblend.core.tables.relations import includes, measured
from svyblend.core.tables.table import Table

TABLES = (
    Table(
        "data_quality",
        "validate",
        "The values that `[checks]` judges before any weighting.",
        MEASURES,
        key=("measure", "subject"),
        relations=(
            includes("measure", "copies", "most_copied"),
            *(
                measured(f"{size}_base_weight", lambda cells: cells.table("respondents").probability.any())
                for size in ("large", "small")
            ),
        ),
    ),
    Table(
        "copies",
        "validate",
        "Respondents who repeat another's answers more often than chance would; absent if there are none.",
        {"original_source": SOURCE, "original_id": TEXT},
        respondents="some",
    ),
    Table(
        "outlying_weights",
        "validate",
        "The few base weights that lie far from all others; absent if there are none.",
        {"base_weight": POSITIVE},
        respondents="some",
    ),
)

"""What the opt-in sample bought, over the whole questionnaire."""

from svyblend.core.tables.columns import NON_NEGATIVE, one_of
from svyblend.core.tables.relations import includes, measured
from svyblend.core.tables.table import Table

TABLES = (
    Table(
        "purchase",
        "estimate",
        "How many questions both samples were asked, and the root mean square of the blend's standard errors over "
        "the probability sample's.",
        {"measure": one_of("questions", "margin_ratio"), "value": NON_NEGATIVE},
        key=("measure",),
        relations=(
            includes("measure", "questions"),
            measured("margin_ratio", lambda c: not c.table("gains").null("probability_effective_size").all()),
        ),
    ),
)

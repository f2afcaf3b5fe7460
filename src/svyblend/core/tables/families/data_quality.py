"""What `validate` measures in the data, and the respondents behind the measures."""

from svyblend.core.tables import NONPROBABILITY, PROBABILITY
from svyblend.core.tables.cells import Cells
from svyblend.core.tables.columns import POSITIVE, SOURCE, TEXT
from svyblend.core.tables.families.diagnostics import MEASURES
from svyblend.core.tables.relations import Relation, includes, measured
from svyblend.core.tables.table import Table


def _are_the_measured_copies(cells: Cells) -> bool:
    """A row can be a copy both within its sample and of a row in the other."""
    quality, probability = cells.table("data_quality"), cells.table("respondents").probability
    shares = {subject: value for name, subject, value in quality.rows(*MEASURES) if name == "copies"}
    sizes = {PROBABILITY: probability.sum(), NONPROBABILITY: (~probability).sum()}
    within = sum(round(shares.pop(source, 0) * size) for source, size in sizes.items())
    across = round(sum(shares.values()) * len(probability))
    return max(within, across) <= len(cells) <= within + across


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
        relations=(
            Relation("complete", "its rows", "be as many as data_quality says", _are_the_measured_copies),
        ),
    ),
    Table(
        "outlying_weights",
        "validate",
        "The few base weights that lie far from all others; absent if there are none.",
        {"base_weight": POSITIVE},
        respondents="some",
        relations=(Relation("not_empty", "the table", "have rows", len),),
    ),
)

"""The settings of `[questions]`."""

from svyblend.core.settings import Names, Settings


class QuestionSettings(Settings):
    """Every column that both samples share is a question, unless it is a date, an id, free text or the like.
    The table `column_roles` gives each choice with its reason."""

    protect: Names = []
    """Columns to treat as questions all the same, by name or by a pattern such as `"Q5_*"`."""
    ignore: Names = []
    """Columns that must not steer the weights, in the same way. Their estimates are marked as unprotected."""

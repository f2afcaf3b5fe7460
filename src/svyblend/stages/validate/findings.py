"""What validation finds: problems to raise together, and changes to record."""

from collections.abc import Iterable
from itertools import islice

from svyblend.errors import Problem

MAX_EXAMPLES = 8


class Findings:
    def __init__(self) -> None:
        # Dicts, since a variable with several roles may report the same thing twice.
        self.problems: dict[Problem, None] = {}
        self.changes: dict[tuple[str, str, str, str, int], None] = {}

    def problem(
        self,
        code: str,
        message: str,
        hint: str,
        file: str,
        column: str | None = None,
        count: int | None = None,
        examples: Iterable[str] = (),
    ) -> None:
        shown = tuple(text[:80] for text in islice(examples, MAX_EXAMPLES))
        self.problems[Problem(code, message, hint, file, column, count and int(count), shown)] = None

    def change(self, source: str, variable: str, action: str, detail: str, rows: int) -> None:
        if rows:
            self.changes[source, variable, action, detail, int(rows)] = None

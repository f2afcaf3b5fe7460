"""What validation finds: problems to raise together, and changes to record."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice

from svyblend.errors import Problem

MAX_EXAMPLES = 8


class Findings:
    def __init__(self) -> None:
        # Dicts, since a variable with several roles may report the same thing twice.
        self.problems: dict[Problem, None] = {}
        self.changes: dict[tuple[str, str, str, str, int], None] = {}
        self.read: set[str] = set()
        """The variables that some part of the study uses."""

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

    def add(self, problems: Iterable[Problem]) -> None:
        self.problems |= dict.fromkeys(problems)

    def change(self, source: str, variable: str, action: str, detail: str, rows: int) -> None:
        if rows:
            self.changes[source, variable, action, detail, int(rows)] = None

    def distinct_problems(self) -> list[Problem]:
        """A fault among everyone drawn is met again among the respondents; the first finding stands."""
        first: dict[tuple, Problem] = {}
        for each in self.problems:
            first.setdefault((each.code, each.message, each.hint, each.file, each.column), each)
        return list(first.values())

    def withdraw(self, code: str, files: Collection[str]) -> None:
        for problem in [each for each in self.problems if each.code == code and each.file in files]:
            del self.problems[problem]

    @contextmanager
    def set_aside(self) -> Iterator[list[Problem]]:
        """Whatever is found meanwhile is forgotten. Afterwards the list holds those problems."""
        known, changed, found = len(self.problems), len(self.changes), list[Problem]()
        yield found
        while len(self.problems) > known:
            found.insert(0, self.problems.popitem()[0])
        while len(self.changes) > changed:
            self.changes.popitem()

    @contextmanager
    def marking(self, note: str) -> Iterator[None]:
        """The changes made meanwhile carry this note."""
        size = len(self.changes)
        yield
        for change in list(self.changes)[size:]:
            del self.changes[change]
            source, variable, action, detail, rows = change
            self.changes[source, variable, action, f"{detail} ({note})", rows] = None

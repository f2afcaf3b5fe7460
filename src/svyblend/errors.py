"""What can go wrong, said with the place and a hint."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from functools import wraps
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Problem:
    """One thing that is wrong.

    Only `examples` may hold respondents' values. `str()` leaves them out, so it is safe for logs.
    """

    code: str
    message: str
    hint: str = ""
    file: str | None = None
    column: str | None = None
    count: int | None = None
    examples: tuple[str, ...] = ()

    def describe(self, *, with_examples: bool) -> str:
        place = [self.file or "", f"column {self.column!r}" if self.column else ""]
        if self.count is not None:
            place.append(f"{self.count:,} {'row' if self.count == 1 else 'rows'}")
        where = ", ".join(filter(None, place))
        text = f"{where}: {self.message}" if where else self.message
        if with_examples and self.examples:
            text += f" Found: {', '.join(map(repr, self.examples))}."
        return f"{text} Hint: {self.hint}" if self.hint else text

    def __str__(self) -> str:
        return self.describe(with_examples=False)


class SvyblendError(Exception):
    """One or more problems, with the exit status that the command gives them."""

    exit_status = 1
    shows_examples = False
    """Set only for the Python call, whose caller holds the data."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def describe(self, *, with_examples: bool) -> str:
        return "\n".join(problem.describe(with_examples=with_examples) for problem in self.problems)

    def __str__(self) -> str:
        return self.describe(with_examples=self.shows_examples)


class InputError(SvyblendError):
    """The study or its data are wrong, or ask for something impossible."""

    exit_status = 2


class CheckError(SvyblendError):
    """An invariant broke, a threshold reached its stopping level, or a verification failed."""

    exit_status = 3


class ThresholdWarning(UserWarning):
    """A threshold in `[checks]` was crossed."""


def with_examples(call: Callable[P, T]) -> Callable[P, T]:
    """For a public Python call, whose caller holds the data: its errors quote the offending values."""

    @wraps(call)
    def quoting(*arguments: P.args, **options: P.kwargs) -> T:
        try:
            return call(*arguments, **options)
        except SvyblendError as error:
            error.shows_examples = True
            raise

    return quoting


def raise_problems(problems: Iterable[Problem]) -> None:
    """Raise all the problems at once, if there are any."""
    if found := tuple(problems):
        raise InputError(*found)


def suggest(word: str, choices: Iterable[str]) -> str:
    """A hint that names the nearest choice, or lists the choices when none is near."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if near := get_close_matches(word.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[near[0]]!r}?"
    shown = list(by_folded.values())[:20]
    return f"Choose from: {', '.join(shown)}{', ...' if len(by_folded) > len(shown) else '.'}"

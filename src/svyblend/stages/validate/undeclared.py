"""Reading a column that the study does not declare, so that the weights and the tables see it alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from svyblend.errors import Problem
from svyblend.readers.cells import NO_NUMBER, cell_text, key_of, number_in
from svyblend.readers.limits import MAX_LEVELS
from svyblend.readers.numbers import parse_numbers
from svyblend.stages.validate.coding import NO_ANSWER, Labels
from svyblend.stages.validate.sample import RawSample, distinct, is_numeric
from svyblend.stages.validate.variables import AS_IT_IS, Column, Variables
from svyblend.study.data import Declaration

MAX_CODES = 15
"""A column of whole numbers with more unlabelled values than this is a quantity."""
MAX_ROWS_LOOKED_AT = 20_000


def inferred(
    variables: Variables, name: str, kind: Declaration | None = None, most_levels: int = MAX_LEVELS
) -> Column | list[Problem]:
    """The column, or what stops it from being read. Nothing is added to the run's findings.

    Without a `kind` it is numeric if it is a quantity, and otherwise has levels in the files' order. A code
    whose label means no answer is missing in a quantity, and among levels if it is negative.
    """
    with variables.findings.set_aside() as problems:
        read = _read(variables, name, kind, most_levels)
    return problems or read


def _read(
    variables: Variables, name: str, kind: Declaration | None, most_levels: int
) -> Column | list[Problem]:
    settings = variables.settings
    rule = settings.prepare.get(name, AS_IT_IS)
    coding = FileCoding(variables, name)
    if kind is None and not (rule.bands or rule.recode) and coding.is_quantity():
        kind = "numeric"
    if kind != "numeric" and not rule.bands and coding.has_more_answers(most_levels):
        message, hint = f"It has over {most_levels:,} different answers.", "Recode it into fewer."
        return [Problem("too-large", message, hint, column=name)]
    if codes := coding.no_answer_codes(negative_only=kind != "numeric"):
        rule = rule.model_copy(update={"missing": [*(rule.missing or ()), *codes]})
    declared = {"outcomes": {name: kind} if kind else {}, "covariates": {}}
    prepare = {} if rule is AS_IT_IS else {"prepare": settings.prepare | {name: rule}}
    column = Variables(
        variables.samples, settings.model_copy(update=declared | prepare), variables.seed
    ).answered(name)
    if column.kind != "nominal":
        return column
    return replace(column, kind="ordinal" if coding.is_ordered else "nominal", vocabulary=None)


def try_spare_rules(variables: Variables) -> None:
    """Rules for a column that no step of the weighting reads. Tables and later analyses may, so they must work."""
    findings, used = variables.findings, variables.used()
    for name in variables.settings.prepare:
        if name not in used and variables.exists(name):
            findings.read.add(name)
            if not isinstance(read := inferred(variables, name), Column):
                findings.add(each for each in read if each.code != "too-large")


@dataclass(frozen=True)
class _InFile:
    file: RawSample
    place: int
    column: pd.Series
    labels: dict[str, str]


class FileCoding:
    """What the files themselves say about a variable."""

    def __init__(self, variables: Variables, name: str) -> None:
        self._parts = [
            _InFile(file, place, file.column(place), file.labels(place))
            for file in variables.files
            if (place := variables.place(name, file)) is not None
        ]
        self.columns = [part.column for part in self._parts]
        self.files = [part.file for part in self._parts]
        self.labels = {code: label for part in self._parts[::-1] for code, label in part.labels.items()}
        dtypes = [
            part.column.dtype for part in self._parts if isinstance(part.column.dtype, pd.CategoricalDtype)
        ]
        self.is_ordered = any(dtype.ordered for dtype in dtypes)

    @property
    def wording(self) -> str:
        found = (
            part.file.codebook.variable_labels.get(part.file.file_names[part.place]) for part in self._parts
        )
        return cell_text(next(filter(None, found), ""))

    def has_more_answers(self, most: int) -> bool:
        return any(
            len(each) > most and each.iloc[:MAX_ROWS_LOOKED_AT].nunique() > most for each in self.columns
        )

    def codes(self, levels: Sequence[str]) -> list[str]:
        """Each level's code in the files; a level that has none stands for itself."""
        code_of = Labels(self.labels).code_of
        return [code_of.get(key_of(level), level) for level in levels]

    def no_answer_codes(self, *, negative_only: bool) -> list[str]:
        """By label, since each file may give it another code."""
        pairs = [pair for part in self._parts for pair in part.labels.items() if NO_ANSWER.match(pair[1])]
        return [label for code, label in pairs if not negative_only or code.startswith("-")]

    def is_quantity(self) -> bool:
        found = list(self._numbers())
        if self.is_ordered or any(each is None for each in found):
            return False
        numbers = np.unique(np.concatenate([np.empty(0), *found]))
        labelled = np.isin(
            numbers, [number for code in self.labels if (number := number_in(code)) is not None]
        )
        own = numbers[~labelled]
        return len(own) >= labelled.sum() and (len(own) > MAX_CODES or bool((own % 1).any()))

    def _numbers(self) -> Iterator[np.ndarray | None]:
        """Each file's numbers, or None if it holds words or codes with leading zeros."""
        for part in self._parts:
            column = part.column.iloc[:: len(part.column) // MAX_ROWS_LOOKED_AT + 1]
            if is_numeric(column):
                numbers = column.to_numpy(np.float64, na_value=np.nan)
            else:
                texts = distinct(column).values
                if len(texts) and not any(map(str.isdigit, "".join(texts[:100].to_pylist()))):
                    yield None
                    continue
                parsed = parse_numbers(texts, part.file.codebook.notation)
                words = texts.filter(np.isnan(parsed.values))[:100].to_pylist()
                # A few words among many numbers are codes for no answer, or else slips that must be reported.
                others = sum(key_of(word) not in NO_NUMBER for word in words)
                padded = pc.any(pc.match_substring_regex(texts, r"^\s*0\d")).as_py()
                if padded or (others > min(5, len(texts) // 10) and not parsed.doubtful):
                    yield None
                    continue
                numbers = np.array([0.5]) if parsed.doubtful else parsed.values
            yield numbers[np.isfinite(numbers)]

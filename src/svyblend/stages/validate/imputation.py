"""The random hot deck for gaps in weighting variables."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import pandas as pd

from svyblend.methods.arrays import Ints
from svyblend.methods.cell_tables import collapse
from svyblend.stages.validate.sample import RawSample
from svyblend.study.data import Preparation, ValidateSettings


class Readable(Protocol):
    """What imputation needs of `Variables`, which calls it."""

    samples: Sequence[RawSample]
    settings: ValidateSettings
    seed: int
    margins: set[str]

    def rule(self, name: str) -> Preparation: ...
    def require_anywhere(self, name: str, role: str) -> None: ...
    def answered(self, name: str, levelled: bool = False) -> Any: ...


class Imputer:
    """Of variables that group one another, the finest is imputed first and the others follow from it.

    Imputed apart, they would contradict each other, and raking would take those rows' weights to nothing.
    """

    def __init__(self, variables: Readable) -> None:
        self.variables = variables
        self.drawn: dict[str, list[Ints]] = {}

    def donors(self, name: str) -> list[Ints]:
        """For each sample, the row from which each row takes this variable."""
        if name not in self.drawn:
            relatives = self._relatives(name)
            for other in relatives:
                if self.variables.rule(other).impute and self._fineness(other) > self._fineness(name):
                    self.donors(other)
            self.drawn[name] = self._draw(name, relatives)
        return self.drawn[name]

    def _draw(self, name: str, relatives: Sequence[str]) -> list[Ints]:
        variables, within = self.variables, self.variables.rule(name).impute_within
        for other in within:
            variables.require_anywhere(other, "variable to impute within")
        classes = [variables.answered(other, levelled=True) for other in within]
        known, drawn = {other: self._codes(other) for other in relatives}, []
        for index, sample in enumerate(variables.samples):
            gaps = variables.answered(name).missing(index)
            if gaps.all() or not gaps.any():
                drawn.append(np.arange(len(gaps)))
                continue
            own = [
                codes[index][self.drawn[other][index]] if other in self.drawn else codes[index]
                for other, codes in known.items()
            ]
            generator = np.random.default_rng([variables.seed, index, *name.encode()])
            drawn.append(hot_deck(gaps, [other.parts[index] for other in classes], own, generator))
            detail = (
                f"random hot deck, agreeing with {', '.join(relatives)}" if relatives else "random hot deck"
            )
            sample.findings.change(sample.source, name, "impute", detail, gaps.sum())
        return drawn

    def _relatives(self, name: str) -> list[str]:
        """The weighting variables made from the same column, and for margins also those nested in the data."""
        variables, margins = self.variables, self.variables.margins
        return [
            other
            for other in sorted({*variables.settings.covariates, *margins} - {name})
            if (variables.rule(other).column or other) == (variables.rule(name).column or name)
            or (
                (name in margins or other in margins)
                and are_nested(np.concatenate(self._codes(name)), np.concatenate(self._codes(other)))
            )
        ]

    def _fineness(self, name: str) -> tuple[int, str]:
        return max(int(codes.max(initial=0)) for codes in self._codes(name)), name

    def _codes(self, name: str) -> list[Ints]:
        column = self.variables.answered(name)
        if column.kind != "numeric":
            return column.parts
        codes = pd.factorize(np.concatenate(column.parts))[0]
        return np.split(codes, np.cumsum([len(part) for part in column.parts[:-1]], dtype=int))


def hot_deck(
    gaps: np.ndarray, classes: Sequence[Ints], relatives: Sequence[Ints], generator: np.random.Generator
) -> Ints:
    """Each row's donor: itself, or for a gap a random complete row.

    The donor agrees with the row on those `relatives` that the row has, and on the `classes`. If no row does,
    the classes give way, and then the relatives.
    """
    chosen, recipients = np.arange(len(gaps)), np.flatnonzero(gaps)
    patterns, examples = collapse([(codes[gaps] >= 0).astype(int) for codes in relatives], len(recipients))
    for pattern, example in enumerate(recipients[examples]):
        known, waiting = (
            [codes for codes in relatives if codes[example] >= 0],
            recipients[patterns == pattern],
        )
        for columns in ([*classes, *known], known, []):
            cell, donors = collapse(columns, len(gaps))[0], np.flatnonzero(~gaps)
            donors = donors[np.argsort(cell[donors], kind="stable")]
            first, last = (
                np.searchsorted(cell[donors], cell[waiting], side=side) for side in ("left", "right")
            )
            served = first < last
            chosen[waiting[served]] = donors[generator.integers(first[served], last[served])]
            if not len(waiting := waiting[~served]):
                break
    return chosen


def are_nested(first: Ints, second: Ints) -> bool:
    """Whether one variable is a grouping of the other, on the evidence of the rows that have both."""
    both = (first >= 0) & (second >= 0)
    first, second = first[both], second[both]
    fewer, more = sorted(int(np.count_nonzero(np.bincount(codes))) for codes in (first, second))
    return fewer > 1 and len(first) >= 2 * more and len(collapse([first, second], len(first))[1]) == more

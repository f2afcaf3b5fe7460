"""What a column may hold."""

import sys
from dataclasses import dataclass, replace
from math import inf
from typing import Literal

from svyblend.core.tables import NONPROBABILITY, PROBABILITY

LARGEST = sys.float_info.max
ROUNDING = 1e-9
"""How far a computed share may stray outside [0, 1]."""


@dataclass(frozen=True)
class Column:
    kind: Literal["text", "flag", "integer", "number", "any"]
    low: float = -LARGEST
    high: float = LARGEST
    """Both ends are allowed. They hold for the numbers in a column of any kind."""
    values: tuple[str, ...] = ()
    """For text: the only values allowed, if any are listed."""
    nullable: bool = False

    @property
    def or_null(self) -> "Column":
        return replace(self, nullable=True)

    @property
    def or_infinite(self) -> "Column":
        return replace(
            self,
            low=-inf if self.low == -LARGEST else self.low,
            high=inf if self.high == LARGEST else self.high,
        )


def between(low: float, high: float = LARGEST) -> Column:
    return Column("number", low, high)


def one_of(*values: str) -> Column:
    return Column("text", values=values)


TEXT = Column("text")
FLAG = Column("flag")
COUNT = Column("integer", 0)
POSITIVE_COUNT = Column("integer", 1)
NUMBER = Column("number")
NON_NEGATIVE = between(0)
POSITIVE = between(sys.float_info.min)
SHARE = between(-ROUNDING, 1 + ROUNDING)
ANSWER = Column("any", nullable=True)
"""A respondent's answer: a level or a finite number."""
SOURCE = one_of(PROBABILITY, NONPROBABILITY)

"""The definition of a table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from svyblend.core.tables.cells import Cells
from svyblend.core.tables.columns import SOURCE, TEXT, Column
from svyblend.core.tables.relations import Relation


@dataclass(frozen=True)
class More:
    """Columns whose names depend on the study."""

    about: str
    column: Column | None = None
    """What each may hold; None for a user's file, which may hold anything."""
    names: Callable[[Cells], list[str]] | None = None
    """Which there must be, in order, if another table says."""


@dataclass(frozen=True)
class Table:
    name: str
    """It may end in `*`."""
    stage: str
    about: str
    columns: Mapping[str, Column] = field(default_factory=dict)
    respondents: Literal["all", "probability", "nonprobability", "some"] | None = None
    """Whose rows these are. The table then starts with `source` and `id`, and must have the rows of
    `respondents` in their order, for stages join tables by position."""
    more: More | None = None
    key: tuple[str, ...] = ()
    """No two rows agree in all of these."""
    may_be_empty: bool = False
    """A table of respondents is empty just when its sample is, and needs no word here."""
    relations: tuple[Relation, ...] = ()
    private: bool = False
    """Whether its rows can be single people although they have no ids."""

    def __post_init__(self) -> None:
        if self.respondents:
            object.__setattr__(self, "columns", {"source": SOURCE, "id": TEXT, **self.columns})

    @property
    def holds_records(self) -> bool:
        return self.private or "id" in self.columns or self.name.startswith("raw_")

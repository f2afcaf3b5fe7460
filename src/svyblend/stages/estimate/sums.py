"""Weighted sums of the outcomes by group, under the full sample's weights and every replicate's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from svyblend.core.stage import Tables
from svyblend.core.variables import SampleWeights, Variable
from svyblend.methods.arrays import Floats, Ints
from svyblend.methods.model_matrix import Block, ModelMatrix
from svyblend.stages.replicates import replicate_chunks

BLEND, OWN_PROBABILITY, OWN_OPT_IN = range(3)
SAMPLE_NAMES = np.array(["both", "probability", "nonprobability"], object)


@dataclass(frozen=True)
class Grouping:
    """A variable in `by`, or the whole population."""

    name: str | None
    labels: Sequence[str | None]
    codes: Ints
    in_probability: bool = True
    in_nonprobability: bool = True

    @classmethod
    def of(cls, variable: Variable) -> "Grouping":
        asked = variable.in_probability, variable.in_nonprobability
        return cls(variable.name, variable.levels, variable.codes(), *asked)

    def sample(self, outcome: Variable) -> int | None:
        """Which weights estimate the outcome in these groups; None if no sample has both."""
        probability = self.in_probability and outcome.in_probability
        opt_in = self.in_nonprobability and outcome.in_nonprobability
        if probability:
            return BLEND if opt_in else OWN_PROBABILITY
        return OWN_OPT_IN if opt_in else None


class Statistics:
    """Means, each a ratio of two sums over a design. A level's share is the mean of its indicator."""

    def __init__(self) -> None:
        self._blocks: list[Block] = []
        self._numerators: list[int] = []
        self._block_numbers: list[int] = []
        self._denominator_starts: list[int] = []
        self._width = 0

    def add_levels(self, codes: Ints, levels: int) -> None:
        self._add([Block(codes, levels)], range(levels), denominators_from=0)

    def add_means(self, *columns: Floats) -> None:
        """Columns with the same gaps."""
        answered = np.where(np.isnan(columns[0]), -1, 0).astype(np.int8)
        blocks = [*(Block(answered, 1, column) for column in columns), Block(answered, 1)]
        self._add(blocks, range(len(columns)), denominators_from=len(columns))

    def __len__(self) -> int:
        return len(self._numerators)

    def _add(self, blocks: list[Block], numerators: range, denominators_from: int) -> None:
        width = sum(block.width for block in blocks)
        self._numerators += [self._width + offset for offset in numerators]
        self._block_numbers += [len(self._denominator_starts)] * len(numerators)
        self._denominator_starts += [self._width + denominators_from, self._width + width]
        self._blocks += blocks
        self._width += width

    def design(self) -> ModelMatrix:
        # The empty last column gives the last denominator somewhere to end.
        return ModelMatrix.of([*self._blocks, Block(np.full(len(self._blocks[0].codes), -1, np.int8), 1)])

    def split(self, sums: Floats) -> tuple[Floats, Floats]:
        """The numerators and denominators, from sums whose last axis but one is the design's columns."""
        denominators = np.add.reduceat(sums, self._denominator_starts, axis=-2)
        return sums[..., self._numerators, :], denominators[..., self._block_numbers, :]


def weight_chunks(tables: Tables, weights: SampleWeights) -> Iterator[tuple[Floats, Floats]]:
    """The blended weights and each sample's own, with a column for the full sample and then each replicate."""
    yield weights.final[:, None], np.concatenate([weights.raked, weights.pseudo])[:, None]
    families = (replicate_chunks(tables, name) for name in ("replicate_weights", "replicate_sample_weights"))
    for final, own in zip(*families, strict=True):
        yield np.ascontiguousarray(final.to_numpy()), np.ascontiguousarray(own.to_numpy())


def sums_by_sample(design: ModelMatrix, grouping: Grouping, final: Floats, own: Floats, count: int) -> Floats:
    """Sums by weighting (blend, probability alone, opt-in alone), group, column and column of weights."""
    parts = ((0, len(final), final), (0, count, own), (count, len(own), own))
    return np.stack(
        [
            design.slice(start, stop).grouped_totals(
                grouping.codes[start:stop], len(grouping.labels), matrix[start:stop]
            )
            for start, stop, matrix in parts
        ]
    )


def replicated_sums(
    tables: Tables, weights: SampleWeights, jobs: Sequence[tuple[ModelMatrix, Grouping]]
) -> list[Floats]:
    """`sums_by_sample` for each job in one pass over the replicates, the opt-in sums scaled to the population."""
    count, pieces = len(weights.raked), [[] for _ in jobs]  # type: ignore[var-annotated]
    for final, own in weight_chunks(tables, weights):
        for piece, (design, grouping) in zip(pieces, jobs, strict=True):
            piece.append(sums_by_sample(design, grouping, final, own, count))
            piece[-1][OWN_OPT_IN] *= own[:count].sum(axis=0) / own[count:].sum(axis=0)
    return [np.concatenate(piece, axis=-1) for piece in pieces]

"""Rows that give nearly the same answers as an earlier row.

Two rows' match is the share of equal answers among the questions that either answered (after Kuriakose and
Robbins, 2016). Rows that differ in at most m answers agree wholly in one of any m + 1 blocks of questions,
so only rows that share a block are compared.
"""

import numpy as np

from svyblend.errors import InputError, Problem
from svyblend.methods.arrays import Floats, Ints, compiled
from svyblend.methods.cell_tables import collapse

MIN_ANSWERS = 10
"""Rows with fewer answers, such as early break-offs, are too easily alike to be judged."""
MAX_COMPARISONS = 5_000_000_000


def chances_of_agreeing(answers: Ints) -> Floats:
    """For each column of codes from 0, with -1 for no answer: the chance that two answers are equal."""
    counts = [np.bincount(column + 1)[1:].astype(float) for column in answers.T]
    return np.array([each @ each / max(each.sum(), 1) ** 2 for each in counts])


def chance_of_match(answers: Ints, share: float) -> float:
    """The chance that two unrelated rows match this closely, if the questions were independent."""
    differences = np.ones(1)
    for chance in chances_of_agreeing(answers):
        differences = np.convolve(differences, [chance, 1 - chance])
    return float(differences[: _allowed(answers.shape[1], share) + 1].sum())


def earlier_near_copies(answers: Ints, share: float) -> Ints:
    """For each row, an earlier row that it matches in at least this share; -1 where there is none."""
    answers = np.ascontiguousarray(answers, np.int32)
    originals = np.full(len(answers), -1)
    judged = np.flatnonzero((answers >= 0).sum(axis=1) >= MIN_ANSWERS)
    blocks = _allowed(answers.shape[1], share) + 1
    # Dealt out in turn, so that each block gets its part of the questions that tell rows apart.
    columns = np.argsort(chances_of_agreeing(answers), kind="stable")
    for block in range(blocks):
        keys = collapse([answers[judged, column] for column in columns[block::blocks]], len(judged))[0]
        order = np.argsort(keys, kind="stable")
        if blocks * np.square(np.bincount(keys), dtype=float).sum() / 2 > MAX_COMPARISONS:
            message = f"Seeking near copies at {share:g} would take over {MAX_COMPARISONS:,} comparisons."
            raise InputError(
                Problem("too-large", message, "Raise the share, or name questions that all answered.")
            )
        _compare_within(answers, judged[order], keys[order], share, blocks - 1, originals)
    return originals


def _allowed(questions: int, share: float) -> int:
    return int((1 - share) * questions + 1e-9)


@compiled
def _compare_within(
    answers: Ints, rows: Ints, keys: Ints, share: float, allowed: int, originals: Ints
) -> None:
    first = 0
    for place, row in enumerate(rows):
        if keys[place] != keys[first]:
            first = place
        for other in rows[first:place]:
            if originals[row] >= 0:
                break
            mine, theirs, differences = answers[row], answers[other], 0
            for column in range(len(mine)):
                differences += mine[column] != theirs[column]
            if (
                differences <= allowed
                and differences <= (1 - share) * np.sum((mine >= 0) | (theirs >= 0)) + 1e-9
            ):
                originals[row] = other

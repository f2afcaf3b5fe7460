"""Who stands behind each question in each column: how many, under which weights, on what degrees of freedom."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from svyblend.analysis.engine import WEIGHTINGS, Engine
from svyblend.analysis.questions import Banner, Question
from svyblend.core.tables import NONPROBABILITY, PROBABILITY
from svyblend.methods.arrays import Flags, Floats, Ints
from svyblend.methods.grouped_sums import cluster_counts
from svyblend.methods.inference import satterthwaite

MIN_SKIPPED = 5
"""A sample skipped a group if it has this many members there, and none of them answered."""
_ROWS, _PSUS, _STRATA, _SQUARES = range(4)


@dataclass(frozen=True)
class Bases:
    """Arrays are questions × columns."""

    probability_counts: Floats
    opt_in_counts: Floats
    probability_units: Floats
    """The PSUs that hold an answer."""
    samples: Ints
    """The place in `WEIGHTINGS` of the weights to use; -1 where nobody answered."""
    degrees_of_freedom: Floats

    @classmethod
    def of(cls, engine: Engine, questions: Sequence[Question], banner: Banner) -> "Bases":
        """A group has its own degrees of freedom: the PSUs that hold an answer, less their strata (Korn and
        Graubard, 1999, section 5.2), and never more than the design's. In a blend the samples' own are joined by
        Satterthwaite's rule, as if all the answers in a PSU agreed."""
        lines, size = [question.answered for question in questions], len(questions)
        partly = {
            place: lines[place] & rows
            for place, question in enumerate(questions)
            if (rows := engine.asked_of_one(question.name)) is not None
        }
        answered = np.array([*lines, *partly.values(), np.ones(engine.samples.size, bool)])
        most = float(engine.inference.degrees_of_freedom)
        counts = {role: np.zeros((len(answered), len(banner), 4)) for role in (PROBABILITY, NONPROBABILITY)}
        freedoms = dict.fromkeys(counts, np.full((len(answered), len(banner)), np.inf))
        # Most questions are answered by the same people, who need counting only once.
        kinds: dict[bytes, int] = {}
        twins = [kinds.setdefault(np.packbits(line).tobytes(), place) for place, line in enumerate(answered)]
        distinct, kind = np.unique(twins, return_inverse=True)
        for role, (order, psus, strata) in engine.clusters.items():
            found = cluster_counts(
                answered[distinct], banner.columns, len(banner), order, psus, strata, engine.delivered
            )[kind]
            counts[role], own = found, found[..., _PSUS] - found[..., _STRATA]
            whole = (own >= psus[-1] - strata[-1]) & (own > 0)
            own = np.where(whole, np.maximum(own, most), np.maximum(own, 1))
            freedoms[role] = np.where(found[..., _ROWS] > 0, own, np.inf)
        probability, opt_in = counts.values()
        asked = [_asked(each[:size, :, _ROWS], each[-1, :, _ROWS], banner) for each in counts.values()]
        # Where a cell reaches into groups that one sample skipped, only the other stands for all of it.
        beyond = [each[size:-1, :, _ROWS] > 0 for each in counts.values()]
        for cells, mine, theirs in zip(asked, beyond, beyond[::-1], strict=True):
            cells[list(partly)] &= mine | ~theirs
        probability, opt_in = probability[:size], opt_in[:size]
        samples = np.where(asked[0], np.where(asked[1], 0, 1), 2)
        samples[probability[..., _ROWS] + opt_in[..., _ROWS] == 0] = -1
        probability[samples == 2], opt_in[samples == 1] = 0, 0
        squares = probability[..., _SQUARES], opt_in[..., _SQUARES]
        first, second = (each[:size] for each in freedoms.values())
        joined = np.choose(samples.clip(0), [satterthwaite(squares, (first, second)), first, second])
        return cls(
            probability[..., _ROWS],
            opt_in[..., _ROWS],
            probability[..., _PSUS],
            samples,
            np.minimum(joined, most),
        )

    @property
    def counts(self) -> Floats:
        return self.probability_counts + self.opt_in_counts

    @property
    def varies(self) -> Flags:
        """One respondent or one PSU shows no variation, which is not the same as none."""
        return self.probability_units + self.opt_in_counts > 1

    def weightings(self) -> Iterator[tuple[str, Flags]]:
        """Each weighting in use, with the cells that use it."""
        for place, sample in enumerate(WEIGHTINGS):
            if (cells := self.samples == place).any():
                yield sample, cells

    def chosen(self, compute: Callable[[str, Flags], Floats], owners: Ints, depth: int) -> Floats:
        """Each cell's figures under its own weighting.

        `compute` takes a weighting and the questions that need it. It gives figures × columns × `depth`, and
        `owners` has each figure's question.
        """
        found = None
        for sample, cells in self.weightings():
            figures = compute(sample, np.logical_or.reduce(cells, axis=1))
            found = figures if found is None else np.where(cells[owners, :, None], figures, found)
        return np.full((len(owners), self.samples.shape[1], depth), np.nan) if found is None else found


def _asked(answers: Floats, members: Floats, banner: Banner) -> Flags:
    """The cells that a sample stands for: not those that it skipped, nor a grouping that has none of its answers."""
    anywhere = np.add.reduceat(answers, [span.start for span in banner.spans], axis=1) > 0
    return (answers > 0) | (anywhere[:, banner.owners] & (members < MIN_SKIPPED))

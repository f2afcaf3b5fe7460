"""Working out a batch of tables: their figures, bases, tests and notes."""

from collections.abc import Iterator, Sequence

import numpy as np

from svyblend.analysis.bias import ALLOWED_FOR, LEFT_OUT
from svyblend.analysis.column_tests import higher_columns
from svyblend.analysis.engine import WEIGHTINGS, Engine
from svyblend.analysis.means import Means, quietly
from svyblend.analysis.quantiles import Quantiles
from svyblend.analysis.questions import Question
from svyblend.core.tables import NONPROBABILITY, PROBABILITY
from svyblend.methods.arrays import Flags, Floats
from svyblend.methods.rao_scott import rao_scott
from svyblend.report.formats import series
from svyblend.study.tables import BookSettings
from svyblend.tabulation.columns import Head, families
from svyblend.tabulation.control import Control, Merge
from svyblend.tabulation.crosstab import FIGURES, BaseSizes, Cells, Table, TableTest
from svyblend.tabulation.topics import Topic

MAX_TESTED_CELLS, MAX_LETTERED_COLUMNS = 600, 60
_CAUTIONS = {
    (PROBABILITY, "none"): "probability sample only",
    (
        NONPROBABILITY,
        ALLOWED_FOR,
    ): "opt-in sample only; the margins allow for the bias that it shows on other questions",
    (NONPROBABILITY, LEFT_OUT): "opt-in sample only; the margins leave out its bias",
    ("both", LEFT_OUT): "not protected from the opt-in sample's bias, which the margins leave out",
}


class Figures:
    @quietly
    def __init__(
        self,
        engine: Engine,
        heads: Sequence[Head],
        topics: Sequence[Topic],
        settings: BookSettings,
        least_size: float,
        control: Control,
        merges: Sequence[Merge],
    ) -> None:
        self._engine, self._heads, self._settings = engine, heads, settings
        self._fewest, self._merged = control.fewest, [heads[merge.column].letter for merge in merges]
        owners = {row.question: topic for topic in topics for row in topic.rows}
        self._places = {question: place for place, question in enumerate(owners)}
        self._means = means = Means(engine, list(owners), control.banner(merges))
        self._figures = np.array([means.estimates, means.errors, *means.interval()])
        self._unreliable = means.unreliable(least_size)
        self._withheld = np.array([control.withheld[question] for question in owners])

        # Kish's size knows nothing of clusters, nor that a blend may hardly follow its opt-in rows.
        variances, errors = (
            np.add.reduceat(each, means.measures.firsts) for each in (means.variances, means.errors**2)
        )
        self._effective = np.nan_to_num(
            np.fmin(means.kish_sizes, np.where(variances > 0, variances / errors, np.nan))
        )
        own = self._effective < least_size
        self._small = np.array([own[self._of(topic.bases)].any(axis=0) for topic in owners.values()])
        itself = [[question.name in head.variables for head in heads] for question in owners]
        self._comparable = ~(self._withheld | np.array(itself)) & (means.bases.counts > 0)
        self._testable = self._comparable & ~self._small & (means.bases.counts >= least_size)
        self._letters = self._column_letters()

        numbers = [row.question for topic in topics for row in topic.rows if row.kind == "median"]
        self._medians = dict(zip(numbers, self._median_figures(numbers), strict=True))

    def crosstab(self, topic: Topic) -> Table:
        means, questions, bases = (
            self._means,
            self._of([row.question for row in topic.rows]),
            self._of(topic.bases),
        )
        measures = means.measures.firsts[questions] + [row.level for row in topic.rows]
        figures, letters, withheld = (
            self._figures[:, measures],
            self._letters[measures],
            self._withheld[questions],
        )
        empty = means.bases.counts[questions] == 0
        for place, row in enumerate(topic.rows):
            if row.kind == "median":
                figures[:, place], letters[place] = self._medians[row.question], ""
                withheld[place] |= np.isnan(figures[0, place]) & ~empty[place]
        figures[:, withheld | empty] = np.nan
        is_share = np.broadcast_to(means.measures.is_share[measures, None], withheld.shape)
        decimals = np.where(is_share, self._settings.decimals, [[_decimals(row)] for row in figures[0]])
        unreliable = self._unreliable[measures] & ~np.isnan(figures[0])
        cells = Cells(
            dict(zip(FIGURES, figures, strict=True)), is_share, decimals, letters, unreliable, withheld
        )
        counts, hidden = means.bases.counts[bases], self._withheld[bases].any(axis=0)
        sizes = BaseSizes(
            np.where(hidden, np.nan, counts.min(axis=0)),
            np.where(hidden, np.nan, self._effective[bases].min(axis=0)),
            self._small[bases[0]] & ~hidden & counts.any(axis=0),
            bool((counts != counts[0]).any()),
        )
        cautions = list(self._cautions(topic, ~np.isnan(figures[0])))
        return Table(
            topic.name,
            topic.title,
            topic.base,
            [row.label for row in topic.rows],
            [row.kind for row in topic.rows],
            self._heads,
            cells,
            sizes,
            list(self._table_tests(topic)),
            [*topic.notes, *(caution for caution, _ in cautions)],
            topic.grid,
            [*topic.notes, *(caution for caution, of_total in cautions if of_total)],
        )

    def _of(self, questions: Sequence[Question]) -> list[int]:
        return [self._places[question] for question in questions]

    def _column_letters(self) -> np.ndarray:
        heads, letters = self._heads, np.full(self._means.estimates.shape, "", object)
        testable = self._testable[self._means.measures.owners]
        for span in families(heads) if self._engine.has_replicates else ():
            if 1 < span.stop - span.start <= MAX_LETTERED_COLUMNS:
                higher = higher_columns(self._means, span, testable, self._settings.correction)
                for measure, column, lower in np.argwhere(higher).tolist():
                    cell = measure, span.start + column
                    letters[cell] = f"{letters[cell]} {heads[span.start + lower].letter}".lstrip()
        return letters

    def _median_figures(self, numbers: Sequence[Question]) -> Iterator[Floats]:
        """A median is somebody's own value, and so are its bounds. Near either end it is clear whose."""
        if not numbers:
            return
        found = Quantiles(self._engine, numbers, self._means.banner, [0.5])
        figures = np.array([found.estimates, found.errors, found.lower, found.upper])[..., 0]
        for (question, column), (values, _) in found.cells.items():
            low, high = (
                values[[self._fewest - 1, -self._fewest]] if len(values) >= self._fewest else (np.inf, 0)
            )
            own = figures[:, question, column]
            if not low <= own[0] <= high:
                own[:] = np.nan
            elif own[2] < low or own[3] > high:
                own[1:] = np.nan
        yield from figures.swapaxes(0, 1)

    def _table_tests(self, topic: Topic) -> Iterator[TableTest]:
        """Wald's test trusts each column's own variance, so it leaves small bases out."""
        means, place = self._means, self._places[topic.bases[0]]
        rows = np.flatnonzero(means.measures.owners == place)
        usable = self._testable if topic.form == "number" else self._comparable
        for span in families(self._heads) if topic.form in ("single", "number") else ():
            tested = span.start + np.flatnonzero(usable[place, span])
            if len(tested) < 2 or len(tested) * len(rows) > MAX_TESTED_CELLS:
                continue
            # The groups' union has at least the degrees of freedom of the best of them.
            inference = self._engine.inference.on(means.bases.degrees_of_freedom[place, [0, *tested]].max())
            if topic.form == "number":
                values = means.values[rows[0], tested]
                ratio, freedom, chance = inference.wald_test(values[1:] - values[0])
                test = TableTest(span, "Wald", ratio, len(tested) - 1, freedom, chance)
            elif self._heads[span.start].exclusive:
                test = TableTest(span, "Rao-Scott", *rao_scott(means.totals[np.ix_(rows, tested)], inference))
            else:
                continue
            if not (np.isnan(test.p) or means.measures.constant[rows[0]]):
                yield test

    def _cautions(self, topic: Topic, shown: Flags) -> Iterator[tuple[str, bool]]:
        """Notes on merged columns and, in a blend, on figures that lack either sample or their protection.

        Each comes with whether it bears on the total.
        """
        if self._merged:
            yield (
                f"To keep them private, fewer than {self._fewest} respondents who are in no published column of "
                f"their heading are counted in column{'s' * (len(self._merged) > 1)} {series(self._merged, 40)}.",
                False,
            )
        questions, heads = self._of([row.question for row in topic.rows]), self._heads
        samples, marks = (
            np.array(WEIGHTINGS)[self._means.bases.samples[questions]],
            self._means.bias[questions],
        )
        for (sample, mark), caution in _CAUTIONS.items() if self._engine.samples.blended else ():
            cells = (samples == sample) & (marks == mark) & shown
            rows, columns = cells.any(axis=1), cells.any(axis=0)
            if not cells.any():
                continue
            places = []
            if (rows != shown.any(axis=1)).any():
                places.append(series(row.label for row, has in zip(topic.rows, rows, strict=True) if has))
            if (columns != shown.any(axis=0)).any():
                letters = [head.letter or head.label for head, has in zip(heads, columns, strict=True) if has]
                places.append(f"column{'s' * (len(letters) > 1)} {series(letters, 40)}")
            sentence = f"{', in '.join(places)}: {caution}." if places else f"{caution}."
            yield sentence[0].upper() + sentence[1:], bool(columns[0])


def _decimals(figures: Floats) -> int:
    """For a row of means or medians."""
    known = np.abs(figures[~np.isnan(figures)])
    if not (known % 1).any() or known.max() >= 1000:
        return 0
    return 1 if known.max() >= 10 else 2 if known.max() >= 0.1 else 4

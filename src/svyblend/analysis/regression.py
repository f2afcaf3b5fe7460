"""Regression on frozen weights. Every replicate refits the model."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd

from svyblend.analysis.bases import Bases
from svyblend.analysis.bias import joint_bias
from svyblend.analysis.engine import BOTH, WEIGHTINGS, Engine
from svyblend.analysis.formulas import ModelFormula
from svyblend.analysis.questions import Banner, Question
from svyblend.core.tables import PROBABILITY
from svyblend.errors import InputError, Problem, suggest
from svyblend.methods.arrays import Flags, Floats
from svyblend.methods.glm import FAMILIES, Glm
from svyblend.readers.cells import cell_text, number_in

MAX_TERMS = 500
_OTHER_NAMES = {
    "linear": "gaussian",
    "logistic": "binomial",
    "quasibinomial": "binomial",
    "quasipoisson": "poisson",
}


class Model:
    """A fitted regression, from `Result.model`. Tests and intervals use the degrees of freedom of its rows.

    Attributes:
        coefficients: `term`, `estimate`, `se`, `lower`, `upper` and `p`, then the probability sample's own fit,
            `n`, `sample` and `bias`. A term that follows from earlier ones is empty.
        covariance: Of the coefficients, by term.

    Example:
        >>> model = result.model("hours_online ~ age + region")
        >>> model.tests()["term"].tolist()
        ['age', 'region']
    """

    def __init__(
        self, engine: Engine, formula: ModelFormula, family: str, columns: Mapping[str, Question], kept: Flags
    ) -> None:
        if (name := _OTHER_NAMES.get(family, family)) not in FAMILIES:
            raise InputError(
                Problem("formula-invalid", f"There is no family {family!r}.", suggest(str(family), FAMILIES))
            )
        self._engine, self._formula, self.family = engine, formula, name
        used, sample, bases = _complete_rows(engine, list(columns.values()), kept)
        if not used.any():
            raise formula.error(
                "has no respondent with all of its columns.", "Leave out those that few were asked."
            )
        self._used, self._sample = used, sample
        self._inference = engine.inference.on(float(bases.degrees_of_freedom[0, 0]))
        self._data = pd.DataFrame({name: _column(question, used) for name, question in columns.items()})
        self._response, self._design = self._matrices()
        terms, self._spec = list(self._design.columns), self._design.model_spec
        self._values = self._fit(sample)
        if np.isnan(self._values[:, 0]).all() or np.isnan(self._values[~np.isnan(self._values[:, 0])]).any():
            raise self._failure()
        alone = self._values if sample == PROBABILITY else np.full(self._values.shape, np.nan)
        if sample == BOTH:
            alone = self._fit(PROBABILITY)
        self.covariance = pd.DataFrame(self._inference.covariance(self._values), terms, terms)
        self.coefficients = self._table({"term": terms}, self._values).assign(
            probability_estimate=alone[:, 0],
            probability_se=self._inference.errors(alone),
            n=int(used.sum()),
            sample=sample,
            bias=joint_bias(engine.tables, [columns[name].name for name in formula.responses], sample),
        )

    def tests(self) -> pd.DataFrame:
        """The adjusted Wald test that all of a term's coefficients are zero.

        Returns:
            `term`, `f`, `df`, `denominator_df` and `p`, with a row for each term of the formula.

        Example:
            >>> result.model("hours_online ~ age + region").tests()["df"].tolist()
            [1, 3]
        """
        rows = []
        for term, places in self._spec.term_indices.items():
            values = self._values[places]
            if str(term) != "1" and len(values := values[~np.isnan(values[:, 0])]):
                ratio, freedom, chance = self._inference.wald_test(values)
                rows.append((str(term), ratio, len(values), freedom, chance))
        return pd.DataFrame(rows, columns=["term", "f", "df", "denominator_df", "p"])

    def marginal_effects(self) -> pd.DataFrame:
        """Average marginal effects on the response's own scale, over the weighted respondents.

        A level's effect is the mean change from putting everyone in it instead of the first level. A number's is
        the mean slope. The errors count the sampling of the predictors as well as the coefficients'.

        Returns:
            `variable`, `level`, `estimate`, `se`, `lower`, `upper` and `p`.

        Example:
            >>> effects = result.model("smoker ~ age + sex", "binomial").marginal_effects()
            >>> effects["variable"].tolist()
            ['age', 'sex']
        """
        glm, mean = Glm(self._matrix, self._response, FAMILIES[self.family]), FAMILIES[self.family].mean
        rows, changes = self._used[self._engine.rows(self._sample)], list(self._changes())

        def effects(weights: Floats) -> Floats:
            coefficients, shares = glm.fit(weights := weights[rows]), weights / weights.sum(axis=0)
            found = []
            for _, _, step, *ends in changes:
                after, before = (mean(self._matrix_with(end)[:, glm.kept] @ coefficients) for end in ends)
                found.append(np.einsum("ik,ik->k", (after - before) / step, shares))
            return np.array(found).reshape(len(changes), weights.shape[1])

        keys = {"variable": [change[0] for change in changes], "level": [change[1] for change in changes]}
        return self._table(keys, self._engine.replicate(effects, self._sample))

    def __repr__(self) -> str:
        return f"{self._formula.text} ({self.family})\n{self.coefficients}"

    def _repr_html_(self) -> str:
        return str(self.coefficients.to_html(index=False))

    @cached_property
    def _matrix(self) -> Floats:
        return self._design.to_numpy(np.float64)

    def _matrix_with(self, columns: dict[str, pd.Series]) -> Floats:
        return self._spec.get_model_matrix(self._data.assign(**columns)).to_numpy(np.float64)

    def _changes(self) -> Iterator[tuple[str, str | None, float | Floats, dict, dict]]:
        """Each effect's variable, level and step, with the variable's values after it and before."""
        for name in self._formula.predictors:
            column = self._data[name]
            if isinstance(column.dtype, pd.CategoricalDtype) or self._is_factor(name):
                first, *others = (
                    sorted(column.unique()) if column.dtype.kind == "f" else column.cat.categories
                )
                before = pd.Series(first, column.index).astype(column.dtype)
                for level in others:
                    after = pd.Series(level, column.index).astype(column.dtype)
                    yield name, cell_text(level), 1.0, {name: after}, {name: before}
            else:
                # The steps stay within the values' range, outside which a spline or a logarithm has no value.
                size = 1e-5 * (column.std() or 1)
                after, before = ((column + step).clip(column.min(), column.max()) for step in (size, -size))
                yield name, None, (after - before).to_numpy()[:, None], {name: after}, {name: before}

    def _is_factor(self, name: str) -> bool:
        return any(
            str(factor).startswith("C(") and name in names
            for factor, names in self._spec.factor_variables.items()
        )

    def _matrices(self) -> tuple[Floats, pd.DataFrame]:
        formula, sizes = (
            self._formula,
            [self._data[name].nunique() for name in self._data.select_dtypes("category")],
        )
        if sum(sizes) > MAX_TERMS:
            raise formula.error(f"has over {MAX_TERMS} levels.", "Leave out the columns that have many.")
        responses, design = formula.matrices(self._data)
        if not 0 < design.shape[1] <= MAX_TERMS:
            raise formula.error(f"needs 1 to {MAX_TERMS} coefficients, and has {design.shape[1]:,}.")
        is_levelled = len(formula.responses) == 1 and self._data[formula.responses[0]].dtype == "category"
        width = 2 if is_levelled and responses.columns[0].endswith("]") else 1
        if responses.shape[1] != width or responses.iloc[:, -1].nunique() < 2:
            hint = "Use a number, a question with two answers, or one answer, as in I(vote == 'Left')."
            raise formula.error("needs one response that varies.", hint)
        response = responses.iloc[:, -1].to_numpy(np.float64)
        if not (np.isfinite(response).all() and np.isfinite(design.to_numpy(np.float64)).all()):
            raise formula.error("has no finite value for some respondents.", "Leave them out with `where`.")
        if self.family != "gaussian" and (
            response.min() < 0 or (self.family == "binomial" and response.max() > 1)
        ):
            hint = (
                "A binomial response lies between 0 and 1, as I(y == 2) does. A Poisson one is not negative."
            )
            raise formula.error(f"has a response that the family {self.family} cannot fit.", hint)
        return response, design

    def _fit(self, sample: str) -> Floats:
        rows = self._used[self._engine.rows(sample)]
        own = slice(None) if sample == self._sample else slice(np.count_nonzero(rows))
        values = np.full((self._matrix.shape[1], 1 + len(self._inference.scales)), np.nan)
        with suppress(ZeroDivisionError):
            glm = Glm(self._matrix[own], self._response[own], FAMILIES[self.family])
            # Without some level, one sample's coefficients would mean something else.
            if sample == self._sample or (glm.kept == ~np.isnan(self._values[:, 0])).all():
                values[glm.kept] = self._engine.replicate(
                    lambda w: glm.fit(w if rows.all() else w[rows]), sample
                )
        return values

    def _failure(self) -> InputError:
        place = "" if np.isnan(self._values[:, 0]).all() else " in some replicates"
        flat = [
            str(term)
            for term, places in self._spec.term_indices.items()
            if any(
                np.ptp(own) == 0
                for place in places
                if len(own := self._response[self._matrix[:, place] != 0])
            )
        ]
        hint = f"The response does not vary within a level of {', '.join(flat)}. " if flat else ""
        return self._formula.error(
            f"has no finite fit{place}.", f"{hint}Leave out rare levels with `where`, or drop a term."
        )

    def _table(self, keys: Mapping[str, object], values: Floats) -> pd.DataFrame:
        columns = self._inference.interval(values[:, 0], self._inference.errors(values))
        with np.errstate(divide="ignore", invalid="ignore"):
            return pd.DataFrame(
                {**keys, **columns, "p": self._inference.p_values(columns["estimate"] / columns["se"])}
            )


def _complete_rows(engine: Engine, questions: list[Question], kept: Flags) -> tuple[Flags, str, Bases]:
    """The rows that have every column, within the weighting that suits them all."""
    used = np.logical_and.reduce([kept, *(question.answered for question in questions)])
    everyone = Banner([None], len(used))
    bases = Bases.of(engine, [question.among(used) for question in questions], everyone)
    if (samples := bases.samples[:, 0]).max() > 0:
        within = np.zeros(len(used), bool)
        within[engine.rows(WEIGHTINGS[samples.max()])] = True
        used &= within
        bases = Bases.of(engine, [questions[samples.argmax()].among(used)], everyone)
    return used, WEIGHTINGS[samples.max()], bases


def _column(question: Question, used: Flags) -> np.ndarray | pd.Categorical:
    if not question.levels:
        return question.values[used]
    # Levels that are numbers must compare as numbers, as in I(smoker == 1).
    numbers = [number_in(level) for level in question.levels]
    levels = question.levels if None in numbers else pd.to_numeric(pd.Index(question.levels))
    ordered = question.ordered or None not in numbers
    return pd.Categorical.from_codes(question.values[used], levels, ordered).remove_unused_categories()

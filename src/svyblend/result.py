"""What a weighting run gives, and the analyses that start from it."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from svyblend.analysis.engine import BOTH, Engine
from svyblend.analysis.estimates import estimate_rows
from svyblend.analysis.functions import Replicated, refuse_one_sample_columns, replicated
from svyblend.analysis.means import Means
from svyblend.analysis.relations import correlations, ratios
from svyblend.core.exclusions import Everyone
from svyblend.core.replicate_tables import joined_replicates
from svyblend.core.stage import Tables
from svyblend.core.tables.frames import table_of_parts
from svyblend.errors import InputError, Problem, ThresholdWarning, with_examples
from svyblend.export.own_data import own_data
from svyblend.methods.arrays import Ints
from svyblend.recipe import validate_settings
from svyblend.stages.areas import areas_on_request
from svyblend.stages.questionnaire import Questionnaire, listed
from svyblend.stages.validate.design import is_design_column
from svyblend.study.schema import Study
from svyblend.study.thresholds import judge

if TYPE_CHECKING:
    from svyblend.analysis.regression import Model
    from svyblend.tabulation.book import Book, Crosstab, SettingsLike

Names = str | Sequence[str]
File = str | PathLike[str]


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """Frozen weights with their replicates, from `weight` or `open`. No analysis changes them.

    The analyses take any column of the files, by the study's name for it. `numeric(name)` is a column's codes as
    numbers. `by` is a column or a list of them, where `sex:region` crosses two. `where` is a condition, such as
    `"sex == 'Female' and age >= 18"`. What they return has had no disclosure control; what they write has.

    Attributes:
        study: Every setting of the run.
        tables: Every stage's tables by name.

    Example:
        >>> result.estimate("smoker", by="sex")["group"].dropna().unique().tolist()
        ['female', 'male']
    """

    study: Study
    tables: Tables
    provenance: Mapping[str, Any] = field(default_factory=dict)

    @property
    def data(self) -> pd.DataFrame:
        """The files' own columns with `source` and the weights. Probability rows come first, each file in its order."""
        return self._own_data[0].copy(deep=False)

    @property
    def weights(self) -> pd.DataFrame:
        """The weights at each stage, by `source` and by `id` as text. `data` has them on the files' own rows."""
        return Everyone(self.tables).weights()

    @property
    def estimates(self) -> pd.DataFrame:
        """The shares and means of the study's outcomes, overall and in its groups."""
        return self.tables["estimates"]

    @property
    def checks(self) -> pd.DataFrame:
        """Each check with its result."""
        return self.tables["checks"]

    @cached_property
    def replicate_weights(self) -> pd.DataFrame:
        """One column a replicate, on the rows of `weights`. Their scales are in the table `replicate_scales`."""
        return joined_replicates(self.tables, "replicate_weights")

    @with_examples
    def estimate(self, questions: Names, by: Names | None = None, where: str | None = None) -> pd.DataFrame:
        """Each answer's share or each number's mean, overall and in each group.

        Args:
            questions: A column, or a list of them.
            by: The columns whose groups get rows of their own.
            where: Only those who meet this condition count.

        Returns:
            The columns of `estimates`. The overall rows have no `by`.

        Example:
            >>> result.estimate(["income", "internet"], where="age >= 65")["outcome"].tolist()
            ['income', 'internet', 'internet']
        """
        means = Means(self._engine, *self._questionnaire.selection(questions, by, where))
        return table_of_parts("estimates", estimate_rows(means, self.study.estimates.least_effective_size))

    @with_examples
    def crosstab(self, question: str, by: Names = (), where: str | None = None, **layout: Any) -> "Crosstab":
        """One table, with its bases, significance letters and tests.

        Args:
            question: A column, or the name of a grid or a set.
            by: The banner's variables.
            where: Only those who meet this condition count.
            layout: Any key of `[tables.questions.NAME]`, such as `top=2` or `nets={"Agree": [4, 5]}`.

        Example:
            >>> result.crosstab("education", ["sex", "region"], top=2).tests["test"].tolist()
            ['Rao-Scott', 'Rao-Scott']
        """
        from svyblend.tabulation.book import one_table

        return one_table(self.study, self._engine, self._questionnaire, question, listed(by), where, layout)

    @with_examples
    def book(self, settings: "SettingsLike" = None) -> "Book":
        """Client tables, as `svyblend tables` makes them. `write` saves them as a workbook or a page.

        Args:
            settings: The keys of `[tables]`, as a dict or a TOML file. The default is the study's own, or else
                the whole questionnaire.

        Example:
            >>> len(result.book({"include": ["smoker", "internet"], "banner": "sex:age_group"}).tables)
            2
        """
        from svyblend.tabulation.book import load_settings, make_book

        opened = self._engine, self._questionnaire
        return make_book(self.study, self.tables, load_settings(settings, self.study), opened=opened)

    @with_examples
    def ratio(
        self, numerator: str, denominator: str, by: Names | None = None, where: str | None = None
    ) -> pd.DataFrame:
        """One number's total over another's, among those who gave both.

        Args:
            numerator: A numeric column.
            denominator: Another.
            by: The columns whose groups get rows of their own.
            where: Only those who meet this condition count.

        Returns:
            `by`, `group`, `n`, `estimate`, `se`, `lower`, `upper`, `sample` and `bias`.

        Example:
            >>> len(result.ratio("income", "household_size", by="sex"))
            3
        """
        pair, banner = self._questionnaire.selection([numerator, denominator], by, where, numeric=True)
        return ratios(self._engine, pair[0], pair[-1], banner)

    @with_examples
    def correlation(
        self, first: str, second: str, by: Names | None = None, where: str | None = None
    ) -> pd.DataFrame:
        """Pearson's correlation of two numbers, among those who gave both.

        Args:
            first: A numeric column.
            second: Another.
            by: The columns whose groups get rows of their own.
            where: Only those who meet this condition count.

        Returns:
            The columns that `ratio` gives, and `p`.

        Example:
            >>> bool(result.correlation("age", "hours_online")["upper"].item() < 1)
            True
        """
        pair, banner = self._questionnaire.selection([first, second], by, where, numeric=True)
        return correlations(self._engine, pair[0], pair[-1], banner)

    @with_examples
    def model(self, formula: str, family: str = "gaussian", where: str | None = None) -> "Model":
        """A regression, with its Wald tests and average marginal effects. Rows that lack a column are left out.

        Args:
            formula: Such as `y ~ age + region * sex + log(income)`. A column of text or labels is a factor, with
                its first level as the reference, and `C(x)` makes one of a number. The response may be a number,
                a question with two answers, of which the second counts, or `I(vote == 'Left')`.
            family: `gaussian` (linear), `binomial` (logistic) or `poisson`.
            where: Only those who meet this condition count.

        Example:
            >>> result.model("smoker ~ age + sex", "binomial").covariance.shape
            (3, 3)
        """
        from svyblend.analysis.formulas import ModelFormula
        from svyblend.analysis.regression import Model

        read = ModelFormula(formula)
        columns = self._questionnaire.model_columns(read.responses, read.predictors)
        return Model(self._engine, read, family, columns, self._questionnaire.where(where))

    def regress(self, formula: str, family: str = "gaussian", where: str | None = None) -> pd.DataFrame:
        """The coefficients of `model`, beside the probability sample's own.

        Args:
            formula: As for `model`.
            family: `gaussian` (linear), `binomial` (logistic) or `poisson`.
            where: Only those who meet this condition count.

        Returns:
            `term`, `estimate`, `se`, `lower`, `upper`, `p` and more, with the intercept first.

        Example:
            >>> result.regress("hours_online ~ age + sex")["term"].tolist()
            ['Intercept', 'age', 'sex[T.male]']
        """
        return self.model(formula, family, where).coefficients

    def replicate(
        self, function: Callable[[pd.DataFrame, pd.Series], Any], sample: str | None = None
    ) -> Replicated:
        """The estimate and covariance of any statistic, by working it out under each replicate's weights.

        Args:
            function: Takes the respondents' rows of `data` and their weights. Gives a number, an array, a series
                or a dict.
            sample: `probability` or `nonprobability` gives one sample's rows and own weights, as a question that
                only it was asked needs. By default the blend is used, and a function that reads such a question is
                refused; `both` allows it.

        Example:
            >>> older = result.replicate(lambda data, weights: weights[data["age"] > 50].sum())
            >>> bool(0 < older.se < older.estimate)
            True
        """
        data, places = self._own_data
        if sample is None:
            files, ours = self._questionnaire.files, {*self.weights, "vendor"}
            questions = [name for name in data if name not in ours and not is_design_column(name, files)]
            refuse_one_sample_columns(function, data[places >= 0], questions)
        return replicated(self._engine, function, data, places, sample or BOTH)

    @with_examples
    def areas(
        self,
        questions: Names,
        by: Names,
        *,
        variables: Names | None = None,
        predictors: pd.DataFrame | None = None,
        population: Literal["reference", "weights"] | None = None,
    ) -> pd.DataFrame:
        """Each area's shares or mean, by multilevel regression with poststratification over both samples.

        The figures come from a model and not from the weights, but add up to those of `estimate`. A
        ThresholdWarning says when the model does no better than the direct estimates.

        Args:
            questions: A column, or a list of them.
            by: The column that names the areas. Several columns are crossed.
            variables: What to poststratify by. The default is each covariate and raking variable that the
                reference has.
            predictors: A row for each area, with its name and what is known of it.
            population: `weights` counts the areas' people in the weighted file, even if there is a reference.

        Returns:
            `outcome`, `level`, `by`, `group`, `n`, `estimate`, `se`, `lower`, `upper`, `population`, the direct
            estimate with its interval, and `error_ratio`, the model's cross-validated squared error over theirs.

        Example:
            >>> result.areas("income", by=["region", "education"])["group"].is_unique
            True
        """
        keys = {"by": by, "variables": variables, "population": population}
        found = areas_on_request(
            self.study, self._questionnaire, self._engine, listed(questions), predictors, **keys
        )
        estimates, quality = found["area_estimates"], found["area_quality"]
        for verdict in judge("area_quality", quality, self.study.checks):
            if verdict["status"] != "passed":
                warnings.warn(verdict["message"], ThresholdWarning, stacklevel=3)
        by_outcome = dict(zip(quality["subject"], quality["value"], strict=True))
        return estimates.assign(error_ratio=estimates["outcome"].map(by_outcome).astype(float))

    @with_examples
    def report(self, path: File, *, overwrite: bool = False) -> Path:
        """Write the run's report, as one page.

        Args:
            path: Ending in `.html`.
            overwrite: Replace a file that exists.

        Example:
            >>> result.report(folder / "report.html").name
            'report.html'
        """
        from svyblend.export.write import write_file
        from svyblend.report.run import render_run_report

        if "design_effects" not in self.tables:
            message = "A release made by version 0.1.0 holds too few tables for a new report."
            raise InputError(
                Problem("run-unknown", message, "Use its own report.html, or open it beside its run.")
            )
        page = render_run_report(self.study, self.tables, self.provenance)
        return write_file(
            self.study, Path(path), {".html": lambda draft: draft.write_text(page, "utf-8")}, overwrite
        )

    @with_examples
    def export(
        self, path: File, *, replicates: bool = True, keep: Names = (), overwrite: bool = False
    ) -> list[Path]:
        """Write the respondents' data with the weights, and beside it the lines for R, Stata and svy.

        Args:
            path: Ending in `.csv`, `.parquet`, `.xlsx`, `.sav` or `.dta`.
            replicates: Include the replicate weights.
            keep: Columns to write although they identify people. Others of that kind are left out, with a warning.
            overwrite: Replace files that exist.

        Example:
            >>> result.export(folder / "blend.csv")[1].name
            'blend.csv.R'
        """
        from svyblend.export.write import export_respondents

        written = export_respondents(
            self.study, self.tables, Path(path), replicates=replicates, overwrite=overwrite, keep=listed(keep)
        )
        if written.left_out:
            message = (
                f"Left out, since they identify people: {', '.join(written.left_out)}. `keep` keeps them."
            )
            warnings.warn(message, stacklevel=3)
        if written.long_labels:
            warnings.warn(written.labels_note(), stacklevel=3)
        return written.files

    @cached_property
    def _engine(self) -> Engine:
        return Engine(self.tables, self.study.estimates.confidence)

    @cached_property
    def _questionnaire(self) -> Questionnaire:
        return Questionnaire(self.tables, validate_settings(self.study))

    @cached_property
    def _own_data(self) -> tuple[pd.DataFrame, Ints]:
        return own_data(self.study, self.tables)

    def __repr__(self) -> str:
        section = self.study.study
        sizes = f"{len(self.weights):,} rows, {len(self.estimates):,} estimates"
        return f"<Result {section.name!r}: {section.method}, {sizes}>"

    def _repr_html_(self) -> str:
        from svyblend.report.run import render_notebook_summary

        return render_notebook_summary(self.study, self.tables)

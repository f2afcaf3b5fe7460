"""What a weighting run gives."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from svyblend.core.exclusions import Everyone
from svyblend.core.replicate_tables import joined_replicates
from svyblend.core.stage import Tables
from svyblend.study.schema import Study


@dataclass(frozen=True, repr=False)
class Result:
    study: Study
    tables: Tables
    """Every stage's tables by name."""

    @property
    def weights(self) -> pd.DataFrame:
        return Everyone(self.tables).weights()

    @property
    def estimates(self) -> pd.DataFrame:
        return self.tables["estimates"]

    @property
    def checks(self) -> pd.DataFrame:
        return self.tables["checks"]

    @cached_property
    def replicate_weights(self) -> pd.DataFrame:
        """One column a replicate. Their scales are in the table `replicate_scales`."""
        return joined_replicates(self.tables, "replicate_weights")

    def __repr__(self) -> str:
        section = self.study.study
        sizes = f"{len(self.weights):,} rows, {len(self.estimates):,} estimates"
        return f"<Result {section.name!r}: {section.method}, {sizes}>"

    def _repr_html_(self) -> str:
        from svyblend.report.run import render_notebook_summary

        return render_notebook_summary(self.study, self.tables)

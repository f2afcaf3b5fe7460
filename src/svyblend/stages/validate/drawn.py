"""Everyone drawn for the probability sample: the design, the dispositions and the frame's variables."""

from typing import Any

import numpy as np
import pandas as pd

from svyblend.core.dispositions import DISPOSITIONS, NONRESPONDENTS, UNKNOWN
from svyblend.core.stage import Outputs
from svyblend.core.tables import NONPROBABILITY, PROBABILITY
from svyblend.core.tables.frames import text
from svyblend.methods.arrays import Flags, Floats, Ints
from svyblend.stages.nonresponse import Adjuster
from svyblend.stages.validate.design import base_weights, design_column
from svyblend.stages.validate.dispositions import read_dispositions
from svyblend.stages.validate.frames import categorical, typed
from svyblend.stages.validate.replicate_weights import replicate_weights
from svyblend.stages.validate.sample import RawSample
from svyblend.stages.validate.variables import Variables
from svyblend.study.admission import AdmissionSettings

MAX_DROPPED_SHARE = 0.05


class Drawn:
    def __init__(self, sample: RawSample, settings: AdmissionSettings, seed: int) -> None:
        columns, section = settings.probability, settings.nonresponse
        assert columns and section
        self._section = section
        listed, rows = read_dispositions(sample, section), sample.rows
        self._weights = base_weights(sample, columns)
        self.dispositions = (
            listed if len(rows) == len(sample) else _of_those_left(sample, listed, np.isin(rows, sample.rows))
        )
        self._keys = {
            "source": categorical(np.zeros(len(sample), np.int8), (PROBABILITY, NONPROBABILITY)),
            "id": text(sample.ids),
        }
        self._place_of_row = np.zeros(sample.rows.max(initial=0) + 1, np.int64)
        self._place_of_row[sample.rows] = np.arange(len(sample))
        # The same changes are recorded again for the respondents, so these are marked.
        with sample.findings.marking("everyone drawn"):
            self._design = {
                "stratum": categorical(*design_column(sample, columns.strata, "stratum")),
                "psu": categorical(*design_column(sample, columns.psu, "PSU")),
            }
            self.replicates = replicate_weights(sample, columns, self._weights)
            kinds = section.model if isinstance(section.model, dict) else {}
            variables = Variables(
                [sample], settings.model_copy(update={"covariates": settings.covariates | kinds}), seed
            )
            self._variables = {name: _frame_variable(name, sample, variables) for name in section.variables}

    def weights_of(self, rows: Ints) -> Floats:
        """`rows` are those of the file, as in `RawSample.rows`."""
        return self._weights[self._place_of_row[rows]]

    def reclassify(self, rows: Ints, disposition: str) -> None:
        self.dispositions[self._place_of_row[rows]] = DISPOSITIONS.index(disposition)

    def adjusted_weights(self) -> Floats:
        return Adjuster(self.tables(), self._section)(np.ones(len(self._weights)))[1]

    def tables(self) -> Outputs:
        dispositions = categorical(self.dispositions, DISPOSITIONS)
        tables = {
            "drawn": {"base_weight": self._weights, **self._design, "disposition": dispositions},
            "drawn_variables": self._variables,
            **({"drawn_replicates": self.replicates} if self.replicates else {}),
        }
        return {name: pd.DataFrame(self._keys | columns, copy=False) for name, columns in tables.items()}


def _of_those_left(sample: RawSample, dispositions: Ints, left: Flags) -> Ints:
    """After `bad_weights = "drop"`, which must not take away the very cases that are to be adjusted for."""
    lost = np.isin(DISPOSITIONS, [*NONRESPONDENTS, UNKNOWN])[dispositions]
    if (dropped := (lost & ~left).sum()) > MAX_DROPPED_SHARE * lost.sum():
        message, hint = (
            "Many nonrespondents have no base weight.",
            "Give everyone drawn the base weight of the design.",
        )
        sample.findings.problem("bad-weight", message, hint, sample.source, count=dropped)
    return dispositions[left]


def _frame_variable(name: str, sample: RawSample, variables: Variables) -> Any:
    """Never imputed: a gap is a level of its own."""
    if not variables.exists(name):
        sample.require(name, "variable of [nonresponse]")
    column = variables.answered(name)
    return typed(column, column.parts[0])

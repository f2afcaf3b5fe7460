"""Who is weighted. Nonrespondents and those screened out leave the samples before any answer is judged."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from svyblend.core.dispositions import DISPOSITIONS, INELIGIBLE, RESPONDENTS, TITLES
from svyblend.core.stage import Outputs
from svyblend.core.tables import NONPROBABILITY, PROBABILITY, ROW_KEY
from svyblend.core.tables.frames import table_of_rows, text
from svyblend.errors import InputError
from svyblend.methods.arrays import Flags, Floats, Ints
from svyblend.stages.validate.design import vendor_column
from svyblend.stages.validate.drawn import Drawn
from svyblend.stages.validate.frames import categorical
from svyblend.stages.validate.sample import RawSample
from svyblend.stages.validate.screen_columns import ScreenColumns
from svyblend.stages.validate.screening import Flagged, Screen
from svyblend.study.admission import AdmissionSettings
from svyblend.study.data import NonprobabilityColumns


class Admission:
    """Making one takes the excluded out of `samples`."""

    def __init__(self, samples: Sequence[RawSample], settings: AdmissionSettings, seed: int) -> None:
        self._findings = samples[0].findings
        self._excluded: list[pd.DataFrame] = []
        self._counts: list[tuple] = []
        self._shares: list[tuple[str, str, float]] = []
        self.drawn = None
        if settings.nonresponse and len(samples[0]):
            self.drawn = Drawn(samples[0], settings, seed)
            kinds = self.drawn.dispositions
            gone = (kinds < 0) | ~np.isin(DISPOSITIONS, RESPONDENTS)[kinds]
            reasons = [f"Its disposition is: {title.lower()}" for title in TITLES.values()]
            words = {"rule": DISPOSITIONS, "reason": reasons}
            why = {column: _texts(kinds[gone], names) for column, names in words.items()}
            self._exclude(samples[0], gone, vendor=_texts(np.full(gone.sum(), -1), ()), **why)
        if settings.screen and all(map(len, samples)):
            self._screen(samples, settings, seed)
        self._findings.read.update(settings.prepare if settings.unscreened else ())
        self._sound = not self._findings.problems

    def adjusted_weights(self) -> Floats | None:
        """The respondents' weights after nonresponse, whose sum estimates the eligible population."""
        if not (self.drawn and self._sound):
            return None
        try:
            return self.drawn.adjusted_weights()
        except InputError as error:
            self._findings.add(error.problems)
            return None

    def tables(self) -> Outputs:
        """For a sound study only."""
        outputs = self.drawn.tables() if self.drawn else {}
        if self._excluded:
            # Nonrespondents come first, in order of id already.
            table = pd.concat(self._excluded, ignore_index=True)
            outputs["exclusions"] = (
                table.sort_values(list(ROW_KEY), ignore_index=True) if self._counts else table
            )
        if self._counts:
            outputs["screening"] = table_of_rows("screening", self._counts)
            outputs["screening_quality"] = table_of_rows("screening_quality", self._shares)
        return outputs

    def _screen(self, samples: Sequence[RawSample], settings: AdmissionSettings, seed: int) -> None:
        columns = ScreenColumns(samples, settings, seed)
        with self._findings.set_aside():
            vendors = [_vendors(sample) for sample in samples]
        verdicts: list[dict[Screen, Flagged]] = [{} for _ in samples]
        gone = [np.zeros(len(sample), bool) for sample in samples]
        repeats_last = sorted(
            settings.screen.items(), key=lambda pair: bool(pair[1].repeated or pair[1].near_copies)
        )
        for name, rule in repeats_last:
            try:
                screen = Screen(name, rule, samples, columns)
                for index, sample in enumerate(samples):
                    if screen.applies_to(sample):
                        verdicts[index][screen] = verdict = screen.judge(
                            sample, vendors[index][0], gone[index]
                        )
                        gone[index] = gone[index] | verdict.flagged
                        if not (self.drawn and sample.source == PROBABILITY):
                            screen.settle_repeated_ids(sample)
                screen.refuse_misspelt_answers()
            except InputError as error:
                self._findings.add(error.problems)
        for sample, (codes, names), own in zip(samples, vendors, verdicts, strict=True):
            if own:
                self._apply(sample, codes, names, own)

    def _apply(
        self, sample: RawSample, codes: Ints, names: Sequence[str], verdicts: dict[Screen, Flagged]
    ) -> None:
        """Each excluded row goes under the first rule that flags it."""
        vendors = [None, *names]
        gone, (rules, reasons) = np.zeros(len(sample), bool), np.full((2, len(sample)), None)

        def by_vendor(rows: Flags) -> Ints:
            return np.bincount(codes[rows] + 1, minlength=len(vendors))

        for screen, verdict in verdicts.items():
            first = verdict.flagged & ~gone
            rules[first] = screen.name
            reasons[first] = f"The rule {screen.name!r} excludes respondents {screen.rule.describe()}"
            if verdict.originals is not None:
                others = sample.ids.take(verdict.originals[first]).to_numpy(zero_copy_only=False)
                reasons[first] += " (id " + others + ")"
            if self.drawn and sample.source == PROBABILITY:
                self.drawn.reclassify(
                    sample.rows[first], INELIGIBLE if screen.rule.counts_as == INELIGIBLE else "other"
                )
            counts = zip(vendors, *map(by_vendor, (verdict.screened, verdict.flagged, first)), strict=True)
            self._counts += [(sample.source, vendor, screen.name, *row) for vendor, *row in counts if row[0]]
            gone |= first
        for vendor, lost, size in zip(vendors, by_vendor(gone), by_vendor(np.ones_like(gone)), strict=True):
            if size:
                self._shares.append(
                    ("excluded_share", ", ".join(filter(None, (sample.source, vendor))), lost / size)
                )
        why = {"rule": pd.array(rules[gone], "str"), "reason": pd.array(reasons[gone], "str")}
        self._exclude(sample, gone, vendor=_texts(codes[gone], names), **why)

    def _exclude(self, sample: RawSample, gone: Flags, *, vendor: Any, rule: Any, reason: Any) -> None:
        """The keywords are columns of text, for the rows that are `gone`."""
        if not gone.any():
            return
        opt_in = sample.source == NONPROBABILITY
        table = {
            "source": categorical(np.full(gone.sum(), opt_in, np.int8), (PROBABILITY, NONPROBABILITY)),
            "id": text(sample.ids.filter(gone)),
            "vendor": vendor,
            "base_weight": self.drawn.weights_of(sample.rows[gone]) if self.drawn and not opt_in else np.nan,
            "rule": rule,
            "reason": reason,
        }
        self._excluded.append(pd.DataFrame(table, copy=False))
        sample.keep(~gone)
        if not len(sample) and not self._findings.problems:
            hint = "Check the dispositions under [nonresponse], and the rules under [screen]."
            self._findings.problem("no-rows", "No respondent is left.", hint, sample.source)


def _vendors(sample: RawSample) -> tuple[Ints, tuple[str, ...]]:
    if isinstance(sample.settings, NonprobabilityColumns):
        return vendor_column(sample, sample.settings.vendor)
    return np.full(len(sample), -1), ()


def _texts(codes: Ints, names: Sequence[str]) -> Any:
    return text(pa.array(names, pa.large_string()).take(pa.array(codes, mask=codes < 0)))

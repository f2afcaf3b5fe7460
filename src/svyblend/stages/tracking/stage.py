"""The track stage: this wave's gaps, each vendor's bias as learned so far, and the targets for the weights."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from svyblend.core.ledger import Weights
from svyblend.core.samples import Samples
from svyblend.core.stage import Outputs, Stage, Tables
from svyblend.core.variables import keyed, variables
from svyblend.errors import Problem, raise_problems, suggest
from svyblend.methods.replication import uniform_by_label
from svyblend.methods.tracking.bias import Questions
from svyblend.methods.tracking.correction import Correction, correct
from svyblend.stages.replicates import Replicates, ReplicateSettings
from svyblend.stages.tracking.cells import CELL_INPUTS, TrackedCells, question_table, tracked_variables
from svyblend.stages.tracking.findings import findings
from svyblend.stages.tracking.measuring import Wave
from svyblend.stages.tracking.series import HISTORY, Series
from svyblend.study.tracker import LearningSettings

LEARNING_REPLICATES = 50
"""For a study that delivers none."""
START_SHARE = 0.6
"""A vendor's part of the weight, over its mean weight in the targets. The rest of its pull comes from steering,
so that what has no target leans on it less."""
MIN_SHARE = 1e-3
MAX_PULL = 0.3
"""A vendor's share is cut until no answer starts further than this from its target, in standard deviations."""
_NOTHING_SHARED = (
    "A tracker needs questions that both samples were asked, and this wave has none.",
    "Give them one name in both files, or remove [tracker].",
)
_NOTHING_LEARNED = (
    "No earlier wave compared these questions with a probability sample, so their bias is unknown.",
    "Release a wave with both samples first, or remove [tracker].",
)


class TrackSettings(LearningSettings):
    groups: list[str] | None
    replicates: ReplicateSettings


class Track(Stage[TrackSettings]):
    """`replicates` repeats the first sample's adjustments, with the factors that the delivered replicates will have."""

    name = "track"

    def __init__(self, settings: LearningSettings, groups: list[str] | None, replicates: Replicates) -> None:
        given = {key: getattr(settings, key) for key in LearningSettings.model_fields}
        super().__init__(
            TrackSettings.model_construct(**given, groups=groups, replicates=replicates.settings), 0
        )
        self._replicates = replicates
        self.inputs = (*CELL_INPUTS, *replicates.inputs, f"{HISTORY}*")

    def preflight(self, tables: Tables) -> None:
        raise_problems(self._problems(tables))

    def compute(self, tables: Tables) -> Outputs:
        self.preflight(tables)
        series, replication = Series(tables, self.settings), self._replicates.replication(tables)
        questions = question_table(tables, series.cuts())
        cells, weigh = TrackedCells(tables, questions, self.settings.groups), self._replicates.weigher(tables)
        full, scales = weigh(np.ones_like(replication.factors(0))), replication.scales
        wave = Wave(tables, cells, full, lambda number: weigh(replication.factors(number), number), scales)

        counts = np.where(cells.answers.is_mean, 1, (1 - wave.yardstick.means[:, 0]).clip(0.01))
        uniform = [
            uniform_by_label(cells.question_hashes(), self.seed, number) for number in range(len(scales))
        ]
        correction = correct(
            [series.of(vendor, cells) for vendor in wave.vendors],
            wave.units,
            Questions(cells.answers.owners, counts),
            np.sign(np.array(uniform).T - 0.5),
        )
        targets = (wave.yardstick.means + correction.shifts).ravel()
        errors = (wave.yardstick.errors + correction.errors).reshape(len(targets), -1) / np.sqrt(
            scales.clip(1e-12)
        )
        return {
            "tracked_questions": questions,
            "tracker_targets": cells.names.assign(target=targets),
            "tracker_target_replicates": pd.DataFrame({"target": (targets[:, None] + errors).ravel()}),
            "tracker_rows": _row_table(tables, full, wave, correction),
            **(_gap_tables(cells, wave) if wave.blended else {}),
            **findings(cells, wave, series, correction),
        }

    def _problems(self, tables: Tables) -> Sequence[Problem]:
        samples, series, found = Samples.of(tables), Series(tables, self.settings), []
        tracked = {each.name for each in tracked_variables(tables, series.cuts())}
        if not tracked.intersection(tables["question_levels"]["variable"]):
            found.append(_NOTHING_SHARED if samples.blended else _NOTHING_LEARNED)
        asked = [each.name for role in ("question", "covariate") for each in variables(tables, role)]
        # A break's vendor or question may be gone by now, so only those of this wave's breaks must exist.
        for each in (each for first, each in series.declared_breaks() if first == series.number):
            vendors = [name for name in samples.opt_in.vendors() if name]
            for kind, names, known in (
                ("vendor", each.vendors, vendors),
                ("question", each.questions, asked),
            ):
                found += [
                    (f"A break names {name!r}, which is no {kind} of this wave.", suggest(name, known))
                    for name in names
                    if name not in known
                ]
        return [Problem("tracker-invalid", message, hint, file="study") for message, hint in found]


def _gap_tables(cells: TrackedCells, wave: Wave) -> Outputs:
    parts, errors = [], []
    for vendor in wave.vendors:
        measured = ~np.isnan(vendor.gaps.ravel())
        table = cells.names.assign(
            cell=cells.hashes(vendor.name),
            gap=vendor.gaps.ravel(),
            probability_variance=vendor.probability_variances.ravel(),
            opt_in_variance=vendor.opt_in_variances.ravel(),
            reach=vendor.reach.ravel(),
        )
        table.insert(0, "vendor", pd.array([vendor.name] * len(table), "str"))
        parts.append(table[measured])
        errors.append(vendor.errors.reshape(len(table), -1)[measured])
    # Every later release holds a copy, and seven digits are plenty for an error.
    return {
        "gaps": pd.concat(parts, ignore_index=True),
        "gap_errors": pd.DataFrame({"error": np.concatenate(errors, dtype=np.float32).ravel()}),
    }


def _row_table(tables: Tables, full: Weights, wave: Wave, correction: Correction) -> pd.DataFrame:
    own, shares = np.r_[full.raked, full.pseudo], np.ones(full.samples.size)
    for vendor, in_targets in zip(wave.vendors, correction.shares, strict=True):
        compared = vendor.reach[:, 0] > 0
        mean = np.mean(in_targets[compared] / vendor.reach[compared, 0]) if compared.any() else 0
        share = np.clip(mean * (START_SHARE if wave.blended else 1), MIN_SHARE, 1)
        if wave.blended:
            worst = np.nanmax(np.abs(vendor.gaps[:, 0]) / wave.units, initial=MAX_PULL)
            # A number in other units lies so far off that its noise must be held down too.
            share = min(share, MAX_PULL / max(worst, worst**2))
            shares[: len(full.raked)] -= share * vendor.reached
        own[vendor.rows], shares[vendor.rows] = vendor.weights, share
    shares[: len(full.raked)] = shares[: len(full.raked)].clip(MIN_SHARE)
    return keyed(tables, slice(None), own_weight=own, share=shares)

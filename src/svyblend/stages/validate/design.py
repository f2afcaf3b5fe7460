"""The design columns: base weights, strata, PSUs and vendors."""

from collections.abc import Sequence

import numpy as np

from svyblend.core.settings import as_list
from svyblend.methods.arrays import Floats, Ints
from svyblend.readers.cells import NO_NUMBER, match_key, matches_any, natural_order, number_in
from svyblend.readers.limits import MAX_ROWS
from svyblend.stages.validate.answers import read_answers
from svyblend.stages.validate.coding import Labels, Source
from svyblend.stages.validate.levels import level_codes, natural_levels
from svyblend.stages.validate.numeric import read_numbers
from svyblend.stages.validate.sample import RawSample
from svyblend.study.data import ProbabilityColumns

MAX_WEIGHT = 1e12
_DESIGN_KEYS = ("id", "weight", "strata", "psu", "vendor", "replicate_weights")


def is_design_column(name: str, samples: Sequence[RawSample]) -> bool:
    """Whether one of these samples' settings names it, or has a pattern that fits it."""
    named = (getattr(sample.settings, key, None) for sample in samples for key in _DESIGN_KEYS)
    return matches_any(name, [pattern for each in named if each for pattern in as_list(each)])


def base_weights(sample: RawSample, settings: ProbabilityColumns) -> Floats:
    """Under the policy `drop`, the rows without a usable weight leave the sample here."""
    sources = [_weight_source(file, settings.weight) for file in sample.files]
    parts = [
        read_numbers(source) if source else np.ones(len(file))
        for source, file in zip(sources, sample.files, strict=True)
    ]
    weights = sample.joined(parts)
    usable = weights > 0
    drop = settings.bad_weights == "drop" and bool(usable.any())
    for source, own in zip(sources, parts, strict=True):
        if source:
            _judge_weights(source, own, drop)
    if usable.all() or not drop:
        return np.where(usable, weights, 1.0)
    sample.keep(usable)
    return weights[usable]


def _weight_source(file: RawSample, name: str) -> Source | None:
    place = file.require(name, "weight column")
    return None if place is None else Source(name, file, place, missing=file.declared_missing(place))


def _judge_weights(source: Source, weights: Floats, drop: bool) -> None:
    if absurd := ((weights > MAX_WEIGHT) | ((weights > 0) & (weights < 1 / MAX_WEIGHT))).sum():
        message = f"The base weight is above {MAX_WEIGHT:g} or below {1 / MAX_WEIGHT:g}."
        source.problem("bad-weight", message, "Check its decimal mark and its missing codes.", absurd)
    for fault, rows in {"empty": np.isnan(weights), "zero": weights == 0, "negative": weights < 0}.items():
        if drop:
            source.change("drop", f"{fault} base weight", rows.sum())
        elif rows.any():
            hint = 'Correct it, or leave such rows out with [probability] bad_weights = "drop".'
            ids = (f"id {text}" for text in source.sample.ids.filter(rows)[:8].to_pylist())
            source.problem("bad-weight", f"The base weight is {fault}.", hint, rows.sum(), ids)


def design_column(sample: RawSample, name: str | None, role: str) -> tuple[Ints, tuple[str, ...]]:
    """Codes and levels; no levels where the study names no column."""
    place = None if name is None else sample.require(name, f"{role} column")
    if name is None or place is None:
        return np.full(len(sample), -1, np.int32), ()
    # Strata and PSUs keep their codes, whose order decides which strata are neighbours.
    labels = Labels(sample.labels(place) if role == "vendor" else {})
    source = Source(name, sample, place, labels, missing=sample.declared_missing(place))
    answers = read_answers(source, MAX_ROWS)
    assert answers is not None
    names = natural_levels([answers])
    if all(key in NO_NUMBER or number_in(key) is not None for key in names):
        names = {key: name for key, name in names.items() if key not in NO_NUMBER}
    levels = tuple(names.values())
    codes = level_codes(answers, levels, {key: place for place, key in enumerate(names)}, False)
    if empty := (codes < 0).sum():
        source.problem("design-missing", f"The {role} is empty.", f"Give every row its {role}.", empty)
    if sample.settings.numbering == "by-file" and role != "vendor":
        files, labels_of_files = _file_column(sample)
        pairs, codes = np.unique(files * (len(levels) + 1) + np.maximum(codes, 0), return_inverse=True)
        named = (divmod(pair, len(levels) + 1) for pair in pairs.tolist())
        return codes, tuple(f"{labels_of_files[file]}:{(*levels, '')[level]}" for file, level in named)
    return codes, levels


def vendor_column(sample: RawSample, name: str | None) -> tuple[Ints, tuple[str, ...]]:
    """Several files are several vendors, unless a column names them."""
    if name is None and sample.files[0].label is not None:
        return _file_column(sample)
    return design_column(sample, name, "vendor")


def _file_column(sample: RawSample) -> tuple[Ints, tuple[str, ...]]:
    labels = [file.label or "" for file in sample.files]
    levels = tuple(sorted(labels, key=lambda label: natural_order(match_key(label))))
    parts = [
        np.full(len(file), levels.index(label)) for file, label in zip(sample.files, labels, strict=True)
    ]
    return sample.joined(parts), levels

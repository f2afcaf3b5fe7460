"""The one table of methods: what each is made of, what it cannot serve, and why."""

import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

from pydantic import Field

from svyblend.core.settings import Settings
from svyblend.study import composite, pseudo_weights

Need = Literal["vendors", "jackknife", "adaptive composite", "opt-in alone"]


@dataclass(frozen=True)
class Kind:
    """A kind of `[pseudo_weights]` or `[composite]`."""

    settings: type[Settings]
    stage: str
    """Its class under `svyblend.stages`, which is imported only when used."""
    refusals: Mapping[Need, tuple[str, str]] = field(default_factory=dict)
    """What it cannot serve, with the reason and a hint."""


_POOLS_VENDORS: dict[Need, tuple[str, str]] = {
    "vendors": (
        "nonprobability.vendor would be ignored by the method {method}.",
        "Use the method auto, or remove the key.",
    )
}
_MATCHING: dict[Need, tuple[str, str]] = _POOLS_VENDORS | {
    "adaptive composite": (
        "The adaptive composite needs pseudo-weights that stand for the whole population.",
        'With matching use kind = "effective-size".',
    ),
    "jackknife": ("The jackknife is not valid for matching.", 'Use method = "bootstrap".'),
    "opt-in alone": (
        "Matching cannot weight an opt-in sample alone: the reference rows that nobody matches would keep "
        "their weight, and they have no answers.",
        "Use the method auto or kw-main.",
    ),
}
_SMALL_AREA: dict[Need, tuple[str, str]] = {
    "opt-in alone": (
        "The small-area model compares two samples' answers, so it cannot weight an opt-in sample alone.",
        "Use the method propensity, which has the same pseudo-weights, or [areas].",
    )
}
PSEUDO_WEIGHTS = {
    "calibrated-kernel": Kind(
        pseudo_weights.CalibratedKernelSettings, "pseudo_weights.calibrated_kernel:CalibratedKernel"
    ),
    "matching": Kind(pseudo_weights.MatchingSettings, "pseudo_weights.matching:Matching", _MATCHING),
    "kernel": Kind(pseudo_weights.KernelSettings, "pseudo_weights.kernel:Kernel", _POOLS_VENDORS),
    "inverse-odds": Kind(
        pseudo_weights.InverseOddsSettings, "pseudo_weights.inverse:InverseOdds", _POOLS_VENDORS
    ),
    "inverse-probability": Kind(
        pseudo_weights.InverseProbabilitySettings, "pseudo_weights.inverse:InverseProbability", _POOLS_VENDORS
    ),
    "subclasses": Kind(
        pseudo_weights.SubclassSettings, "pseudo_weights.subclasses:Subclasses", _POOLS_VENDORS
    ),
}
COMPOSITES = {
    "adaptive": Kind(composite.AdaptiveSettings, "composite.adaptive:AdaptiveComposite"),
    "effective-size": Kind(
        composite.EffectiveSizeSettings, "composite.effective_size:EffectiveSizeComposite"
    ),
    "small-area": Kind(composite.SmallAreaSettings, "composite.small_area:SmallAreaComposite", _SMALL_AREA),
}
KINDS = PSEUDO_WEIGHTS | COMPOSITES

Preset = dict[str, dict[str, Any]]


def _preset(kind: str, composite: str = "effective-size", most: int | None = None, **keys: Any) -> Preset:
    return {
        "select": {"max_variables": most},
        "pseudo_weights": {"kind": kind, **keys},
        "composite": {"kind": composite},
    }


PRESETS: dict[str, Preset] = {
    "auto": _preset("calibrated-kernel", "adaptive", most=40),
    "matching": _preset("matching", most=20),
    **{
        f"kw-{model}": _preset("kernel", model=model)
        for model in ("main", "pairwise", "cbps", "mob", "crf", "gbm", "mboost")
    },
    "ipsw-main": _preset("inverse-odds", model="main", weighted_fit=True),
    "ipsw-pairwise": _preset("inverse-odds", model="pairwise", weighted_fit=True),
    "psas": _preset("subclasses"),
    "propensity": _preset("inverse-probability", weighted_fit=True),
    "small-area": _preset("inverse-probability", "small-area", weighted_fit=True),
}
"""What each method's name stands for in `[select]`, `[pseudo_weights]` and `[composite]`."""


def serves(kind: str, need: Need) -> bool:
    return need not in KINDS[kind].refusals


def refusals(method: str, kinds: tuple[str, ...], needs: Mapping[Need, bool]) -> Iterator[tuple[str, str]]:
    """The reason and hint for each need that one of these kinds cannot serve."""
    for kind in kinds:
        for need, (reason, hint) in KINDS[kind].refusals.items():
            if needs[need]:
                yield reason.format(method=method), hint


def _one_of(kinds: Mapping[str, Kind]) -> Any:
    return Annotated[
        reduce(operator.or_, (kind.settings for kind in kinds.values())), Field(discriminator="kind")
    ]


if TYPE_CHECKING:
    PseudoWeightSettings: TypeAlias = Any
    CompositeSettings: TypeAlias = Any
else:
    PseudoWeightSettings, CompositeSettings = _one_of(PSEUDO_WEIGHTS), _one_of(COMPOSITES)

"""What each method's name stands for in `[select]`, `[pseudo_weights]` and `[composite]`."""

from typing import Any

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

"""The errors that a tracker's coming waves would have at other sample sizes.

With a bias of variance W, the gap's innovation has variance V_P + V_NP + W, and the correction takes
G = V_P² / (V_P + V_NP + W) off the probability sample's variance. W then falls as in the Kalman filter, and grows
by the drift. The hedge against a jump gives part of G back, and intervals add their allowance for one.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.stats import chi2

from svyblend.methods.arrays import Floats
from svyblend.methods.tracking.bias import acted_on, doubted, surprise_of

QUANTILES = (np.arange(24) + 0.5) / 24


@dataclass(frozen=True)
class Measured:
    """One vendor in one population or group. Arrays are by answer, in its standard deviations."""

    probability: Floats
    """The probability sample's variance, times its size."""
    compared: Floats
    """Everyone's, then the departure's, × answers: the same for the part that the vendor is compared with."""
    opt_in: Floats
    """In the same way, the vendor's variance times its size."""
    unknown: Floats
    """In the same way, the variance of the bias in the first of the coming waves."""
    drift: Floats
    """What each of the two gains in a wave."""
    reach: Floats
    freedom: Floats
    """That of each answer's question."""


class Forecast(NamedTuple):
    """Designs × waves, as means over the answers."""

    errors: Floats
    """The root mean squared error."""
    standard_errors: Floats
    """As they will be reported."""


def forecast(
    measured: Measured, probability_sizes: Floats, opt_in_sizes: Floats, waves: int, steered: float
) -> Forecast:
    """`steered` is the part of a departure's correction that the weights deliver."""
    own, theirs = (
        measured.compared / probability_sizes[:, None, None],
        measured.opt_in / np.maximum(opt_in_sizes, 1e-9)[:, None, None],
    )
    alone, unknown = measured.probability / probability_sizes[:, None], measured.unknown + 0 * own
    surprise = surprise_of(chi2.ppf(QUANTILES, measured.freedom[:, None]), measured.freedom[:, None])
    acted = acted_on(surprise[..., None], np.ones(1))[..., 0]
    errors, standard_errors = np.empty((2, len(alone), waves))
    for wave in range(waves):
        gains = measured.reach**2 * own**2 / (own + theirs + unknown)
        known = (own + theirs) / (own + theirs + unknown)
        # While everyone's bias is unknown the vendor gets little weight, and groups have little to be steered with.
        delivered = steered * np.sqrt(known[:, 0])
        settled = (alone - gains[:, 0] - gains[:, 1] * delivered * (2 - delivered)).clip(0)
        errors[:, wave] = np.sqrt((settled + gains[:, 0] * (acted**2 * surprise).mean(axis=1)).mean(axis=1))
        allowed = gains[:, 0, :, None] * (acted**2 + (1 - acted) ** 2 * doubted(surprise))
        standard_errors[:, wave] = np.sqrt(settled[..., None] + allowed).mean(axis=(1, 2))
        unknown = unknown * known + measured.drift[:, None]
    return Forecast(errors, standard_errors)

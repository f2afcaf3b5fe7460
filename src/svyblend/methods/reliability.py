"""The US National Center for Health Statistics' standards for publishing a proportion.

Parker et al. (2017), *NCHS Data Presentation Standards for Proportions*, Vital and Health Statistics 2(175).
"""

import numpy as np
from scipy.special import betaincinv

from svyblend.methods.arrays import Flags, Floats
from svyblend.methods.inference import t_quantiles

MIN_DEGREES_OF_FREEDOM = 8
WIDEST_INTERVAL, WIDEST_RELATIVE_INTERVAL, NARROW_INTERVAL = 0.3, 1.3, 0.05


def unreliable_shares(shares: Floats, sizes: Floats, counts: Floats, degrees_of_freedom: Floats) -> Flags:
    """The rules on events and on the 95% Korn-Graubard interval, for the share and its complement alike.

    That interval is Clopper and Pearson's at the size n* = min(n, n_eff (t[n − 1] / t[df])²).
    """
    # Past 1,000 degrees of freedom t moves in its fourth digit, and each distinct value is dear.
    simple = t_quantiles(np.clip(counts - 1, 1, 1000), 0.975)
    design = t_quantiles(np.minimum(degrees_of_freedom, 1000), 0.975)
    sizes, rarer = np.minimum(counts, sizes * (simple / design) ** 2), np.minimum(shares, 1 - shares)
    # The width lies between these bounds, so the beta quantiles are needed only near a limit.
    normal = 2 * 1.96 * np.sqrt(rarer * (1 - rarer) / sizes)
    wide = _too_wide(rarer, np.minimum(0.95 * normal, 0.5))
    near = ~wide & _too_wide(rarer, normal + 4 / sizes) & (rarer > 0)
    events, others = rarer[near] * sizes[near], (1 - rarer[near]) * sizes[near]
    wide[near] = _too_wide(
        rarer[near], betaincinv(events + 1, others, 0.975) - betaincinv(events, others + 1, 0.025)
    )
    return wide | (rarer <= 0)


def _too_wide(shares: Floats, widths: Floats) -> Flags:
    relative = widths > WIDEST_RELATIVE_INTERVAL * shares
    return (widths >= WIDEST_INTERVAL) | ((widths > NARROW_INTERVAL) & relative)

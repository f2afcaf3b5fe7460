"""How much of an opt-in sample's gap from the probability sample is bias.

In standard errors, an answer's gap is z = b + e with e ~ N(0, 1). Its bias b is the sum of N(0, τ²), where all
questions share τ², and of a jump that is the question's own. The jump's prior is a least favourable one, in the
sense of Armstrong, Kline and Sun's *Adapting to Misspecification*: it buys the least error without bias for a
given worst case. `scripts/derive_auto.py` derives it, and the allowance.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from svyblend.methods.arrays import Floats, Ints

SHARED_VARIANCES = np.r_[0.0, np.geomspace(0.5, 2.0**17, 19)]
"""The grid for τ², in units of the sampling variance of a typical gap."""
CAUTION = np.where(SHARED_VARIANCES < 4, 1, 0.5)
"""Where most questions are biased, the gain is slight and rests on the shape of the prior. Half of the Bayes
share keeps three quarters of that gain, at a quarter of the loss if the shape is wrong."""
MAX_SHARE = 0.75
"""The worst case grows with the opt-in share, so even a vast opt-in sample gets no more than this."""


@dataclass(frozen=True)
class Prior:
    no_shared_bias: float = 0.8
    """The chance that τ² is 0. Otherwise its logarithm is uniform on the grid."""
    near: float = 0.25
    """The chance of a jump by a whole number of steps, each further step being `decay` times as likely."""
    step: float = 2.6
    decay: float = 0.3
    far: float = 0.1
    """The chance of a jump of any size, taken as N(0, 20²)."""
    believed: float = 0.05
    """In learning τ², the jumps' odds are multiplied by this."""
    allowance: float = 1.0
    """The least λ for which intervals keep their worst-case coverage; see `Posterior.allowed_variances`."""

    def jumps(self) -> tuple[Floats, Floats, Floats]:
        """The chances, means and variances of a mixture of normals."""
        steps = np.arange(1, 6)
        near = self.near / 2 * self.decay**steps / (self.decay**steps).sum()
        return (
            np.r_[1 - self.near - self.far, near, near, self.far],
            np.r_[0, steps, -steps, 0] * self.step,
            np.r_[np.zeros(2 * len(steps) + 1), 400.0],
        )


PRIOR = Prior()


class Posterior(NamedTuple):
    trust: Floats
    """u = 1 - E[b | z] / z, the part of each gap that is taken for chance."""
    allowed_variances: Floats
    """Var(b | z) + λ u² |z|. The posterior variance alone is right on average over the prior; the second term
    keeps the coverage up at every b."""


def posterior(scores: Floats, units: Floats, counts: Floats, prior: Prior = PRIOR) -> Posterior:
    """`units` is the typical gap's variance over each gap's own. `counts` is how much of one observation of τ²
    each gap is. Leading axes are separate problems.
    """
    chances, means, variances = prior.jumps()
    z = np.clip(np.abs(scores), 1e-3, 1e4)[..., None, None]
    spreads = 1 + (units[..., None] * SHARED_VARIANCES)[..., None] + variances
    logs = np.log(chances) - 0.5 * (np.log(spreads) + (z - means) ** 2 / spreads)
    joint = np.exp(logs - logs.max(axis=(-2, -1), keepdims=True)) + 1e-300
    # The jumps' chances guard against the worst case; were they believed, they would explain any bias away.
    likelihoods = np.log(joint @ np.r_[1, np.full(len(chances) - 1, prior.believed)])
    rest = (1 - prior.no_shared_bias) / (len(SHARED_VARIANCES) - 1)
    shared = np.log(np.where(SHARED_VARIANCES == 0, prior.no_shared_bias, rest))
    shared = shared + (counts[..., None] * likelihoods).sum(axis=-2)
    joint *= _normalised(shared)[..., None, :, None] / joint.sum(axis=-1, keepdims=True)
    errors = (z - means) / spreads
    error = (joint * errors).sum(axis=(-2, -1))
    variance = (joint * (errors**2 + 1 - 1 / spreads)).sum(axis=(-2, -1)) - error**2
    taken = (joint * errors * CAUTION[:, None]).sum(axis=(-2, -1))
    trust = np.clip(taken / z[..., 0, 0], 0, 1)
    return Posterior(trust, variance + prior.allowance * trust**2 * z[..., 0, 0])


def by_question(found: Posterior, questions: Ints, stands_alone: np.ndarray) -> Posterior:
    """A question's answers all take the least trust of any, so that its shares still sum to 1 and any recode of
    it is as safe as its levels. The mean of a binned number keeps its own."""
    starts = np.flatnonzero(np.diff(questions, prepend=-1))
    sizes = np.diff(starts, append=len(questions))
    least = np.repeat(np.minimum.reduceat(found.trust, starts), sizes)
    variances = np.repeat(np.add.reduceat(found.allowed_variances, starts) / sizes, sizes)
    return Posterior(
        trust=np.where(stands_alone, found.trust, least),
        allowed_variances=np.where(stands_alone, found.allowed_variances, variances),
    )


def full_shares(probability_variances: Floats, opt_in_variances: Floats) -> Floats:
    """s₀ = V_P / (V_P + V_NP), the best share for a sample without bias."""
    return np.minimum(probability_variances / (probability_variances + opt_in_variances), MAX_SHARE)


def replicate_slopes(full: Floats, allowed_variances: Floats) -> Floats:
    """How far a replicate's target follows its gap: s' = s₀ (1 - √U), where U is the allowed variance.

    The target's variance over replicates is then V_P V_NP / V + s₀² V U, which is the true value's posterior
    variance with U in place of Var(b | z). The replicate's own gap serves as the draw of the bias.
    """
    return full * (1 - np.sqrt(allowed_variances))


def joint_shares(shares: Floats, full: Floats) -> Floats:
    """Vendors' shares of one blend, from their shares when each is alone with the probability sample.

    The vendors are on the first axis. A share s stands for an error of V_P (1 - s) / s, of which V_P (1 - s₀) / s₀
    is sampling error and the rest bias. Vendors are mixed by the inverses of their errors. Their biases are taken
    to point the same way, so mixing averages out only the sampling error.
    """
    odds = shares / (1 - shares)
    mix = odds / np.maximum(odds.sum(axis=0), 1e-300)
    errors, sampling = ((1 - each) / np.maximum(each, 1e-100) for each in (shares, full))
    biases = np.sqrt(np.maximum(errors - sampling, 0))
    return mix / (1 + (mix**2 * sampling).sum(axis=0) + (mix * biases).sum(axis=0) ** 2)


def _normalised(logs: Floats) -> Floats:
    weights = np.exp(logs - logs.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)

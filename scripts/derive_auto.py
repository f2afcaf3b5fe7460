"""Derives the jump prior and the bias allowance of `auto`, by numerical integration over the gap's z score.

The setting is the hardest one that the method is held to: 400 + 800 rows, and one question with a bias of b
standard errors beside five without. The jumps' chance is the least that keeps the error within WORST_RATIO times the
probability sample's at every b. The allowance is then the least that keeps the coverage at WORST_COVERAGE or more.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import brentq
from scipy.stats import norm

from svyblend.methods.arrays import Floats
from svyblend.methods.bias_posterior import PRIOR, Prior, posterior

WORST_RATIO, WORST_COVERAGE = 1.4, 0.91
FULL_SHARE, CLEAN_QUESTIONS, CLEAN_DRAWS, STEP = 2 / 3, 5, 16, 0.2
BIASES = np.arange(0, 8.1, 0.25)


def curves(prior: Prior) -> tuple[Floats, Floats, Floats]:
    """At each bias: the error ratio, the coverage, and the interval's width over the probability sample's."""
    z = np.arange(-5, 13, STEP)
    ranks = np.random.default_rng(0).random((CLEAN_DRAWS, CLEAN_QUESTIONS)).argsort(axis=0)
    scores = np.empty((CLEAN_DRAWS, len(z), 1 + CLEAN_QUESTIONS))
    scores[..., 0], scores[..., 1:] = z, norm.ppf((ranks + 0.5) / CLEAN_DRAWS)[:, None]
    ones = np.ones(1 + CLEAN_QUESTIONS)
    trust, variances = (each[..., 0] for each in posterior(scores, ones, ones, prior))
    # In the probability sample's standard errors, the error is this offset plus noise that is independent of z.
    offsets, noise = np.sqrt(FULL_SHARE) * (BIASES[:, None, None] - (1 - trust) * z), np.sqrt(1 - FULL_SHARE)
    widths = np.sqrt(noise**2 + FULL_SHARE * variances)
    covered = norm.cdf((1.96 * widths - offsets) / noise) - norm.cdf((-1.96 * widths - offsets) / noise)
    chances = norm.pdf(z - BIASES[:, None, None]) * STEP / CLEAN_DRAWS
    ratio, coverage, width = (
        (chances * each).sum(axis=(1, 2)) for each in (noise**2 + offsets**2, covered, widths)
    )
    return ratio, coverage, width


if __name__ == "__main__":
    near = brentq(lambda near: curves(replace(PRIOR, near=near))[0].max() - WORST_RATIO, 0.05, 0.6, xtol=1e-3)
    allowance = brentq(
        lambda allowance: curves(replace(PRIOR, near=near, allowance=allowance))[1].min() - WORST_COVERAGE,
        0,
        3,
        xtol=1e-3,
    )
    print(
        f"near = {near:.3f} (in use: {PRIOR.near}), allowance = {allowance:.2f} (in use: {PRIOR.allowance})"
    )
    print("bias  ratio  coverage  width")
    for bias, *figures in list(zip(BIASES, *curves(PRIOR), strict=True))[::2]:
        print("{:4.1f}  {:5.2f}  {:8.3f}  {:5.2f}".format(bias, *figures))

"""The tracker's error as one question's bias jumps, by each size: `python scripts/tracker_jumps.py`.

The gaps are normal, with the variances of 500 + 1,600 effective cases. One question in 22 jumps, in wave 8.
"""

import numpy as np
from scipy.stats import t as student

from svyblend.methods.tracking.bias import Questions
from svyblend.methods.tracking.correction import VendorWaves, correct

OWN, THEIRS, REPLICATES, JUMPING = 1 / 500, 1 / 1600, 30, 500
ANSWERS = 22 * JUMPING


def jumped(size: float, waves: int, generator: np.random.Generator) -> tuple[float, float]:
    """The jumping questions' ratio and coverage in the last wave."""
    own, theirs = (
        generator.normal(0, each**0.5, (ANSWERS, 1, waves, 1 + REPLICATES)) for each in (OWN, THEIRS)
    )
    gaps = generator.normal(0, 0.18, (ANSWERS, 1, 1)) + (theirs - own)[..., 0]
    gaps[:JUMPING, :, 7:] += size * (OWN + THEIRS) ** 0.5
    errors = [(theirs - own)[:, :, wave, 1:] / REPLICATES**0.5 for wave in range(waves)]
    variances = (np.full(gaps.shape, each) for each in (OWN, THEIRS))
    series = VendorWaves(
        gaps, *variances, errors, range(waves), np.sign(np.arange(waves)), np.ones((ANSWERS, 1))
    )
    signs, ones = generator.choice([-1.0, 1.0], (ANSWERS, REPLICATES)), np.ones(ANSWERS)
    found = correct([series], ones, Questions(np.arange(ANSWERS), ones), signs)
    missed = (own[:, 0, -1, 0] + found.shifts[:, 0])[:JUMPING]
    spreads = np.linalg.norm(own[:, 0, -1, 1:] / REPLICATES**0.5 + found.errors[:, 0], axis=1)[:JUMPING]
    return np.mean(missed**2) / OWN, np.mean(np.abs(missed) < student.ppf(0.975, REPLICATES - 1) * spreads)


if __name__ == "__main__":
    generator = np.random.default_rng(2044)
    print("Jump in standard errors; ratio and coverage in that wave, and two waves later")
    for size in (1, 1.5, 2, 2.5, 3, 4, 5, 8):
        figures = [np.mean([jumped(size, waves, generator) for _ in range(20)], axis=0) for waves in (8, 10)]
        print(size, *np.round(np.ravel(figures), 3), flush=True)

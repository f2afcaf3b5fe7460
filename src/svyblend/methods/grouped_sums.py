"""Sums of answers by group, under many columns of weights at once. They run in a fixed order.

`groups` has a line for each grouping, which holds each row's column of the result, or -1 for none.
"""

import numpy as np

from svyblend.methods.arrays import Flags, Floats, Ints, compiled

_TILE = 128
"""So many rows of weights stay in the processor's cache while every question passes over them."""


@compiled
def add_levels(codes: Ints, lines: Ints, firsts: Ints, groups: Ints, weights: Floats, sums: Floats) -> None:
    """For each of these lines of `codes`, add each row's weights to `sums[first + code, column]`."""
    for start in range(0, len(weights), _TILE):
        for index in range(len(lines)):
            answers = codes[lines[index]]
            for columns in groups:
                for row in range(start, min(start + _TILE, len(weights))):
                    if answers[row] >= 0 and columns[row] >= 0:
                        total, weight = sums[firsts[index] + answers[row], columns[row]], weights[row]
                        for replicate in range(len(weight)):
                            total[replicate] += weight[replicate]


@compiled
def add_numbers(
    numbers: Floats, lines: Ints, groups: Ints, weights: Floats, sums: Floats, bases: Floats
) -> None:
    """For each of these lines of `numbers`, add weight × number to `sums` and the weight to `bases`."""
    for start in range(0, len(weights), _TILE):
        for line in lines:
            for columns in groups:
                for row in range(start, min(start + _TILE, len(weights))):
                    number = numbers[line, row]
                    if number == number and columns[row] >= 0:
                        total, base, weight = (
                            sums[line, columns[row]],
                            bases[line, columns[row]],
                            weights[row],
                        )
                        for replicate in range(len(weight)):
                            total[replicate] += number * weight[replicate]
                        for replicate in range(len(weight)):
                            base[replicate] += weight[replicate]


@compiled
def cluster_counts(
    answered: Flags, groups: Ints, width: int, order: Ints, psus: Ints, strata: Ints, weights: Floats
) -> Floats:
    """By question and column: the rows that answered, their PSUs, their strata, and the sum of the squares of
    their PSUs' weights. `order` lists the rows by stratum and PSU; `psus` and `strata` are in that order."""
    counts = np.zeros((len(answered), width, 4))
    for question in range(len(answered)):
        last_psu, last_stratum, mass = np.full(width, -1), np.full(width, -1), np.zeros(width)
        found = counts[question]
        for columns in groups:
            for place, row in enumerate(order):
                column = columns[row]
                if answered[question, row] and column >= 0:
                    if psus[place] != last_psu[column]:
                        found[column, 1] += 1
                        found[column, 2] += strata[place] != last_stratum[column]
                        found[column, 3] += mass[column] ** 2
                        last_psu[column], last_stratum[column], mass[column] = psus[place], strata[place], 0.0
                    found[column, 0] += 1
                    mass[column] += weights[row]
        for column in range(width):
            found[column, 3] += mass[column] ** 2
    return counts

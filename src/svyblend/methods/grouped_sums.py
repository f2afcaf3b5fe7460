"""Sums of answers by group, under many columns of weights at once. They run in a fixed order.

`groups` has a line for each grouping, which holds each row's column of the result, or -1 for none.
"""

import numpy as np

from svyblend.methods.arrays import Flags, Floats, Ints, compiled

_TILE = 128
"""So many rows of weights stay in the processor's cache while every question passes over them."""


# The loops below index whole arrays by unsigned integers, which spares a view and a test for each row.
@compiled
def add_levels(codes: Ints, lines: Ints, firsts: Ints, groups: Ints, weights: Floats, sums: Floats) -> None:
    """For each of these lines of `codes`, add each row's weights to `sums[first + code, column]`."""
    for start in range(0, len(weights), _TILE):
        for index in range(len(lines)):
            answers, first = codes[lines[index]], firsts[index]
            for columns in groups:
                for row in range(np.uint64(start), np.uint64(min(start + _TILE, len(weights)))):
                    if answers[row] >= 0 and columns[row] >= 0:
                        level, column = np.uint64(first + answers[row]), np.uint64(columns[row])
                        for replicate in range(np.uint64(weights.shape[1])):
                            sums[level, column, replicate] += weights[row, replicate]


@compiled
def add_numbers(
    numbers: Floats, lines: Ints, groups: Ints, weights: Floats, sums: Floats, bases: Floats
) -> None:
    """For each of these lines of `numbers`, add weight × number to `sums` and the weight to `bases`."""
    for start in range(0, len(weights), _TILE):
        for line in lines:
            answers, own_sums, own_bases = numbers[line], sums[line], bases[line]
            for columns in groups:
                for row in range(np.uint64(start), np.uint64(min(start + _TILE, len(weights)))):
                    number, column = answers[row], np.uint64(columns[row])
                    if number == number and columns[row] >= 0:
                        for replicate in range(np.uint64(weights.shape[1])):
                            own_sums[column, replicate] += number * weights[row, replicate]
                            own_bases[column, replicate] += weights[row, replicate]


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

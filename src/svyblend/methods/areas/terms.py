"""The terms of the area model, their priors, and the model matrix that they make.

Medians are on the logit scale, where 0.2 is five points at a share of a half. Brackets keep the model's own names
apart from the study's variables.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy.special import chdtrc

from svyblend.errors import InputError, Problem
from svyblend.methods.areas.layout import Factor, Layout, crossing, divide
from svyblend.methods.areas.matrix import AreaMatrix
from svyblend.methods.areas.mixed_model import Prior
from svyblend.methods.arrays import Floats, Ints
from svyblend.methods.model_matrix import Block, intercept

FIXED = Prior(5.0)
VENDOR = Prior(0.5)
VARIABLE = Prior(0.3, 1.0)
AREA = Prior(0.15, 1.0)
FEW_AREAS = Prior(0.6, 1.0)
SLOPES = Prior(0.2, 1.0)
"""Of the part of the areas' effects that a set of predictors explains."""
INTERACTION = Prior(0.12, 0.8)
DEPARTURE = Prior(0.12, 0.7)
"""Of an opt-in sample's bias between demographic groups."""
AREA_DEPARTURE = Prior(0.35, 0.7)
"""Of its bias between areas, as a multiple of the areas' own standard deviation."""
UNCHECKED_DEPARTURE = Prior(0.5, 0.1)
"""The same with no probability sample. The data cannot tell it from the areas' effects, so it is all but held."""
MANY_AREAS = 10
"""Fewer areas say too little about their own spread to set the scale of a bias."""
MAX_INTERACTIONS, MAX_INTERACTION_CELLS, INTERACTION_LEVEL = 6, 150, 0.01
MAX_MAKE_UP_LEVELS, MIN_MAKE_UP_SHARE = 30, 0.01
MAX_COMPONENTS = 20
MAX_SEPARATE_VENDORS = 5
MAX_COMMON_EFFECTS, MAX_HESSIAN_ENTRIES = 2000, 30_000_000
NEGLIGIBLE_SD = 0.04
LOGITS_PER_SD = 2.0
OPT_IN = "(opt-in)"


@dataclass(frozen=True)
class Term:
    """Effects that share a variance. Blocks run over the units; a local one's codes count within the area."""

    name: str
    blocks: Sequence[Block]
    prior: Prior
    local: bool = False
    scaled_by: str | None = None
    """The term whose standard deviation multiplies the prior's median."""
    slopes: tuple[str, Floats] | None = None
    """In place of blocks: a local term, and the areas' predictors of its effects."""
    by_step: bool = False
    """For an ordered answer: each step of the scale has its own effects."""
    step_scales: Floats | None = None
    """What multiplies them at each step."""


def model_terms(layout: Layout, information: Floats) -> list[Term]:
    """The population's terms, then each opt-in departure from them, which is 0 in the population's cells.

    `information` is what one person tells of the logit at each step.
    """
    units, areas, ordered = len(layout.areas.codes), layout.areas, len(information) > 1
    others = [factor for factor in layout.by if factor is not areas]
    factors = [*others, *layout.variables]
    levels = [Block(factor.codes, factor.size) for factor in factors]
    predictors = {
        name: _standardised(values) for name, values in (layout.predictors | _make_up(layout)).items()
    }
    terms = [Term("(intercept)", [intercept(units)], FIXED, by_step=ordered)]
    terms += [Term(factor.name, [block], VARIABLE) for factor, block in zip(factors, levels, strict=True)]
    terms += [Term(name, [], SLOPES, slopes=(areas.name, values)) for name, values in predictors.items()]
    terms += [interaction(pair) for pair in combinations(others, 2)]
    local = _local_terms(areas, others)
    terms += local + _finite_population(layout, local[-1].blocks[0], information)
    if ordered:
        terms += [Term("(variables):(step)", levels, INTERACTION, by_step=True)] if levels else []
        terms.append(Term(f"{areas.name}:(step)", local[0].blocks, INTERACTION, local=True, by_step=True))

    for name, source in _sources(layout).items():
        checked = name != OPT_IN or layout.vendors.min() < 0
        relative = AREA_DEPARTURE if checked else UNCHECKED_DEPARTURE
        if checked:  # Otherwise the intercept is the opt-in sample's own level.
            terms.append(Term(name, [source], FIXED if name == OPT_IN else VENDOR))
            terms += [Term(f"{name}:(step)", [source], VARIABLE, by_step=True)] if ordered else []
        terms += [Term(f"{name}:(variables)", [*map(source.crossed, levels)], DEPARTURE)] if levels else []
        for title, values in predictors.items():
            slopes = f"{name}:{areas.name}", values
            terms.append(Term(f"{name}:{title}", [], relative, scaled_by=title, slopes=slopes))
        for term in local:
            prior, scale = (relative, term.name) if areas.size >= MANY_AREAS else (DEPARTURE, None)
            blocks = [*map(source.crossed, term.blocks)]
            terms.append(Term(f"{name}:{term.name}", blocks, prior, local=True, scaled_by=scale))
    return terms


def _sources(layout: Layout) -> dict[str, Block]:
    """The opt-in sample, and its vendors. A few have variances of their own, so that a wayward one counts for less."""
    vendors = np.concatenate([layout.vendors, np.full(len(layout.totals), -1)])
    count = vendors.max() + 1
    sources = {OPT_IN: Block(np.where(vendors < 0, -1, 0), 1)} if count else {}
    if count > MAX_SEPARATE_VENDORS:
        return sources | {"(vendors)": Block(vendors, count)}
    own = {f"(vendor {each + 1})": Block(np.where(vendors == each, 0, -1), 1) for each in range(count)}
    return sources | own if count > 1 else sources


def _make_up(layout: Layout) -> dict[str, Floats]:
    """Each level's share of each area. People differ with their neighbours, beyond what they are themselves."""
    areas, shares = layout.areas, []
    for factor in [*layout.by, *layout.variables] if areas.size >= MANY_AREAS else ():
        if factor is not areas and factor.size <= MAX_MAKE_UP_LEVELS:
            cells = areas.codes[layout.count :] * factor.size + factor.codes[layout.count :]
            totals = np.bincount(cells, layout.totals, areas.size * factor.size).reshape(areas.size, -1)
            # A variable that the areas imply, such as the region, already has effects of its own.
            if np.count_nonzero(totals) > areas.size:
                totals += 1e-9 * totals.mean(axis=0)
                own = totals / totals.sum(axis=1, keepdims=True)
                shares.append(own[:, own.mean(axis=0) >= MIN_MAKE_UP_SHARE][:, int(factor.size == 2) :])
    return {"(make-up)": np.hstack(shares)} if sum(each.size for each in shares) else {}


def _standardised(predictors: Floats) -> Floats:
    """The leading principal components of the standardised predictors, with variances that sum to 1."""
    centred = predictors - predictors.mean(axis=0)
    spreads = centred.std(axis=0)
    spreads *= spreads > 1e-9 * np.abs(predictors).max(axis=0)
    # Signs, and rotations among tied components, would be the library's choice and would change the draws.
    untied = divide(centred, spreads * (1 + 1e-6 * np.arange(len(spreads))))
    left, sizes, _ = np.linalg.svd(untied, full_matrices=False)
    components = (left * sizes)[:, :MAX_COMPONENTS]
    components *= np.sign(np.sin(np.arange(len(left)) + 1) @ components)
    return divide(components, np.sqrt(components.var(axis=0).sum()))


def _finite_population(layout: Layout, groups: Block, information: Floats) -> list[Term]:
    """N people stray from their expected logit with variance 1 / (N × information), which counts if N is small."""
    sizes = layout.group_totals(layout.totals)
    are_people = sizes.sum() >= 2 * layout.count
    if not are_people or sizes[sizes > 0].min() * information.min() > NEGLIGIBLE_SD**-2:
        return []
    block = replace(groups, values=sizes.clip(1 / information.min())[layout.groups.codes] ** -0.5)
    scales = information**-0.5
    return [Term("(finite population)", [block], Prior(1.0), local=True, by_step=True, step_scales=scales)]


def _local_terms(areas: Factor, others: Sequence[Factor]) -> list[Term]:
    """The areas, their crossing with each other factor, and with all. One that splits no area is left out."""
    terms = [
        Term(
            areas.name,
            [intercept(len(areas.codes))],
            AREA if areas.size >= MANY_AREAS else FEW_AREAS,
            local=True,
        )
    ]
    for factors in [[factor] for factor in others] + ([list(others)] if len(others) > 1 else []):
        crossed = crossing([areas, *factors])
        first = np.full(areas.size, crossed.size)
        np.minimum.at(first, areas.codes, crossed.codes)
        if (within := crossed.codes - first[areas.codes]).any():
            terms.append(Term(crossed.name, [Block(within, within.max() + 1)], INTERACTION, local=True))
    return terms


def interaction(pair: Sequence[Factor]) -> Term:
    crossed = crossing(pair)
    return Term(crossed.name, [Block(crossed.codes, crossed.size)], INTERACTION)


def borne_interactions(layout: Layout, scores: Floats, information: Floats) -> list[Term]:
    """The pairs of variables whose cells the main effects miss, by a score test on the respondents."""
    others = [factor for factor in layout.by if factor is not layout.areas]
    found = []
    for place, first in enumerate(layout.variables):
        for second in [*others, *layout.variables[:place]]:
            if (size := first.size * second.size) > MAX_INTERACTION_CELLS:
                continue
            cells = first.codes[: layout.count] * second.size + second.codes[: layout.count]
            sums, variances = (np.bincount(cells, values, size) for values in (scores, information))
            seen = (variances > 0).reshape(first.size, second.size)
            freedom = seen.sum() - seen.any(axis=0).sum() - seen.any(axis=1).sum() + 1
            if freedom > 0 and (p := chdtrc(freedom, divide(sums**2, variances).sum())) < INTERACTION_LEVEL:
                found.append((p, (second, first)))
    return [interaction(pair) for _, pair in sorted(found, key=lambda entry: entry[0])[:MAX_INTERACTIONS]]


def priors(terms: Sequence[Term], logistic: bool) -> list[Prior]:
    """A linear model's standard deviations are multiples of the residual's."""
    places = {term.name: place for place, term in enumerate(terms)}
    return [
        replace(term.prior, relative_to=places[term.scaled_by])
        if term.scaled_by
        else replace(term.prior, median=term.prior.median / (1 if logistic else LOGITS_PER_SD))
        for term in terms
    ]


def model_matrix(
    terms: Sequence[Term], areas: Factor, units: Ints, steps: Ints, loadings: Floats
) -> tuple[AreaMatrix, Ints]:
    """A row for each of these units at its step, and the term of each column.

    `loadings` has a value for each step, which multiplies the effects that the steps share.
    """
    shared = Block(np.zeros(len(units), np.int8), 1, loadings[steps])
    blocks: dict[bool, list[Block]] = {False: [], True: []}
    owners: dict[bool, list[int]] = {False: [], True: []}
    for place, term in enumerate(terms):
        step = Block(steps, len(loadings), None if term.step_scales is None else term.step_scales[steps])
        for block in term.blocks:
            rows = Block(
                block.codes[units], block.width, None if block.values is None else block.values[units]
            )
            if term.by_step or len(loadings) > 1:
                rows = rows.crossed(step if term.by_step else shared)
            blocks[term.local].append(rows)
            owners[term.local] += [place] * rows.width
    _refuse_size(len(owners[False]), len(owners[True]), areas.size)
    local_owners = np.array([terms[place].name for place in owners[True]])
    predictors = [np.empty((areas.size, len(local_owners), 0))]
    for place, term in enumerate(terms):
        if term.slopes:
            predicted, values = term.slopes
            for effect in np.eye(len(local_owners))[local_owners == predicted]:
                predictors.append(effect[:, None] * values[:, None])
                owners[False] += [place] * values.shape[1]
    design = AreaMatrix.of(
        blocks[False], blocks[True], areas.codes[units], np.concatenate(predictors, axis=2)
    )
    return design, np.concatenate([owners[False], np.tile(owners[True], areas.size)])


def _refuse_size(common: int, local: int, areas: int) -> None:
    for found, most, unit in (
        (common, MAX_COMMON_EFFECTS, "effects that all areas share"),
        (areas * local * (common + local), MAX_HESSIAN_ENTRIES, "entries in its Hessian"),
    ):
        if found > most:
            message = f"The area model would have {found:,} {unit}; the limit is {most:,}."
            raise InputError(Problem("too-large", message, "Cross fewer variables, or merge their levels."))

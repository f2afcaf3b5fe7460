"""The words that differ with the design: one sample or two, and what an opt-in sample is weighted to."""

from collections.abc import Iterator

from svyblend.core.stage import Tables
from svyblend.core.tables import NONPROBABILITY, PROBABILITY
from svyblend.core.tables.frames import measure_values
from svyblend.report.formats import count, counted, fixed, series
from svyblend.study.designs import has_pseudo_weights
from svyblend.study.schema import Study

SAMPLE_NAMES = {PROBABILITY: "probability", NONPROBABILITY: "opt-in"}
BIAS_LEFT_OUT = (
    "There is no probability sample to check the answers against, so the intervals leave bias out: "
    "they hold only if the weighting removes it all."
)


def is_blend(study: Study) -> bool:
    return len(study.samples) == 2


def subtitle(study: Study) -> str:
    if is_blend(study):
        return f"A probability sample and an opt-in sample, blended by the method {study.study.method}"
    if study.probability:
        return "A probability sample alone"
    if study.tracker:
        return "An opt-in sample alone, net of the bias that earlier waves showed"
    if has_pseudo_weights(study):
        return f"An opt-in sample alone, weighted to a reference by the method {study.study.method}"
    return "An opt-in sample alone, raked to the population"


def yardstick(study: Study) -> str:
    """What the opt-in sample is made to resemble."""
    return "probability sample" if study.probability else "reference"


def one_sample_sentences(tables: Tables, source: str) -> Iterator[str]:
    final = tables["design_effects"].iloc[-1]
    yield (
        f"Unequal weights give a design effect of {fixed(final['design_effect'])}, "
        f"an effective size of {count(final['effective_size'])}."
    )
    if source == NONPROBABILITY:
        yield BIAS_LEFT_OUT


def reference_sentences(study: Study, tables: Tables) -> Iterator[str]:
    if not (study.reference and "reference_summary" in tables):
        return
    summary = measure_values(tables["reference_summary"])
    rows = counted(int(summary["rows"]), "row")
    kept = f", those with {study.reference.where}" if study.reference.where else ""
    if summary["sampled"]:
        size = count(summary["effective_size"])
        yield f"The reference is a sample of {rows}{kept}, with an effective size of {size}."
        yield "Its sampling error is part of the standard errors."
    else:
        yield f"The reference has {rows}{kept}, and its totals were taken as exact."
    if study.rake.margins:
        yield f"The totals for {series(study.rake.margins, 30)} were computed from it."


def trimming_sentences(tables: Tables) -> Iterator[str]:
    for source, name in SAMPLE_NAMES.items():
        if f"trimming_{source}" in tables and "cap" in (
            found := measure_values(tables[f"trimming_{source}"])
        ):
            yield (
                f"The {name} sample's own weights were trimmed at {fixed(found['cap'])} times their mean, keeping "
                f"their totals on the margins, which took their design effect from "
                f"{fixed(found['design_effect_before'])} to {fixed(found['design_effect'])}."
            )

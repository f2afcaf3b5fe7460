"""What a client needs in order to read the tables."""

from collections.abc import Sequence

from svyblend.analysis.engine import Engine
from svyblend.report.formats import count
from svyblend.study.schema import Study
from svyblend.study.tables import BookSettings
from svyblend.tabulation.crosstab import Table

_CORRECTIONS = {
    "holm": "with Holm's correction for the pairs in that row",
    "bonferroni": "with Bonferroni's correction for the pairs in that row",
    "none": "with no correction for the number of pairs",
}


def book_notes(
    study: Study, engine: Engine, settings: BookSettings, tables: Sequence[Table]
) -> tuple[str, dict[str, str]]:
    """The subtitle, and each note under its heading."""
    samples, confidence = engine.samples, study.estimates.confidence
    sizes = {"probability": len(samples.probability), "opt-in": len(samples.opt_in)}
    subtitle = " and ".join(f"{count(size)} {kind}" for kind, size in sizes.items() if size) + " respondents"
    facts = study.disclosure
    notes = {
        "Population": facts.population,
        "Conducted by": facts.conducted_by,
        "Sponsor": facts.sponsor,
        "Figures": "All are weighted. Percentages are of those in the column who answered. A dash is nobody.",
        "Bases": "The unweighted base counts respondents. The effective base is the size of a simple random sample "
        "that would be as precise.",
        "Flag (*)": "A figure is too unreliable to publish if its effective base is under "
        f"{study.estimates.least_effective_size:g}, if its respondents lie in too few sampling units, or if a "
        "percentage fails the US National Center for Health Statistics' standards. A flagged base gets no letters.",
        "Margins": "The weights have no replicates, so there are no margins of error and no tests.",
    }
    if engine.has_replicates:
        notes["Margins"] = (
            f"Intervals are at {100 * confidence:g}%. They come from {len(engine.inference.scales):,} replicates of "
            "the whole weighting, and so allow for the design and the weights."
        )
    if not samples.probability:
        notes["Bias"] = (
            "The respondents were not drawn at random. The margins leave out any bias that weighting did not remove."
        )
    if engine.has_replicates and len(tables[0].heads) > 2:
        notes["Letters"] = (
            "A letter names a column under the same heading whose figure is lower. The tests are two-sided, at the "
            f"{100 * (1 - confidence):.4g}% level, {_CORRECTIONS[settings.correction]}."
        )
        notes["Test of the table"] = (
            "The p-value is for no difference between the columns under a heading: Rao and Scott's F test for "
            "answers, and an adjusted Wald test for means."
        )
    return f"{subtitle}, weighted", {heading: note for heading, note in notes.items() if note}

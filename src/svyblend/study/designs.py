"""Whether a study's sections make a design that can be weighted.

Python may pass a frame for which the study has no section, so this is asked only when a run begins.
"""

from collections.abc import Iterator

from svyblend.errors import Problem, raise_problems
from svyblend.study.methods import PRESETS
from svyblend.study.schema import Study


def has_pseudo_weights(study: Study) -> bool:
    """An opt-in sample gets them if it has a yardstick: the probability sample, or the reference's covariates.

    A tracker's wave with no probability sample is only raked, as it was when its bias was measured.
    """
    against_reference = study.reference and study.covariates and not study.tracker
    return bool(study.nonprobability and (study.probability or against_reference))


def require_design(study: Study) -> None:
    raise_problems(Problem("study-invalid", message, hint, file="study") for message, hint in _faults(study))


def _faults(study: Study) -> Iterator[tuple[str, str]]:
    rake, blended = study.rake, len(study.samples) == 2
    if not study.samples:
        yield "The study has no sample.", "Add [probability], [nonprobability] or both."
        return
    if rake.margins and not study.reference:
        yield (
            "rake.margins are computed from a reference, and the study has none.",
            "Add [reference], or give targets.",
        )
    if rake.population and not (rake.targets or study.reference):
        yield "rake.population would be ignored without targets.", "Give targets, or remove the key."
    if blended and not study.covariates:
        yield "A blend needs covariates.", "List under [covariates] what both samples were asked."
    if not (study.probability or rake.targets or rake.margins or has_pseudo_weights(study)):
        yield (
            "An opt-in sample alone needs something to be weighted to.",
            "Give [rake] targets, or a [reference] with [covariates] or [rake] margins.",
        )
    if study.tracker:
        yield from _tracker_faults(study)
        return
    if study.nonprobability:
        lacks, hint = (
            "a reference with covariates",
            "Add [reference] and [covariates], or use the method auto.",
        )
    else:
        lacks, hint = "an opt-in sample", "Add [nonprobability], or remove the key."
    if study.study.method != "auto" and not has_pseudo_weights(study):
        yield f"The method {study.study.method} needs {lacks}.", hint
    unused = [] if blended else ["composite"] if has_pseudo_weights(study) else list(PRESETS["auto"])
    plain = Study.model_validate({"study": study.study, "probability": {"weight": ""}}) if unused else study
    for section in unused:
        if getattr(study, section) != getattr(plain, section):
            need = "both samples" if section == "composite" else lacks
            yield (
                f"[{section}] would be ignored without {need}.",
                "Remove it. A cap or floor goes under [rake].",
            )


def _tracker_faults(study: Study) -> Iterator[tuple[str, str]]:
    """A wave may lack either sample, and keeps the other waves' settings all the same."""
    if study.composite.kind != "adaptive":
        yield f"A tracker cannot learn under the method {study.study.method}.", "Use the method auto."
    if study.variance.method == "jackknife":
        yield (
            "A tracker needs replicates that follow respondents from wave to wave, as the jackknife's do not.",
            'Use method = "bootstrap" under [variance].',
        )
    if not (study.probability or study.rake.targets or study.rake.margins):
        yield "A tracker's wave with no probability sample needs margins.", "Give [rake] targets or margins."

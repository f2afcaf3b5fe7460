"""The methods statement: AAPOR's disclosure items on samples, weighting and precision, from the run."""

from collections.abc import Iterator

from svyblend.core.stage import Tables
from svyblend.core.tables import REFERENCE
from svyblend.report.areas import area_sentences
from svyblend.report.blocks import Paragraph, Section
from svyblend.report.designs import (
    BIAS_LEFT_OUT,
    is_blend,
    reference_sentences,
    trimming_sentences,
    yardstick,
)
from svyblend.report.exclusion_sentences import (
    nonresponse_sentences,
    response_rate_sentences,
    screening_sentences,
)
from svyblend.report.formats import count, counted, fixed, series, setting
from svyblend.report.protection import assumption_sentences, opt_in_only_sentences
from svyblend.report.tracker import tracker_method
from svyblend.report.verdict import sample_sizes
from svyblend.study.designs import has_pseudo_weights
from svyblend.study.schema import Study
from svyblend.study.stages import Limits
from svyblend.study.statement import SampleDisclosure

# A kind that is not listed here is named as the study names it.
PSEUDO_WEIGHTS = {
    "calibrated-kernel": "kernel weighting on a logistic propensity model, then calibration to the "
    "{yardstick}'s means of the covariates and of the outcomes as predicted from them",
    "matching": "matching each to the nearest probability respondent by Gower distance and sharing that "
    "donor's weight among its recipients",
    "kernel": "kernel weighting, which shares the weight of each row of the {yardstick} among the opt-in "
    "respondents with similar propensities",
    "inverse-odds": "the inverse odds of their propensity to be in the opt-in sample",
    "inverse-probability": "the inverse of their propensity to be in the opt-in sample",
    "subclasses": "sharing the {yardstick}'s weight equally within classes of propensity",
}
COMPOSITES = {
    "adaptive": "adaptively: the opt-in sample counts for less where the shared questions show it to be biased",
    "effective-size": "in proportion to their effective sizes",
    "small-area": "so that the blend meets small-area estimates from a bivariate Fay-Herriot model",
}
MODELS = {
    "main": "a logistic regression on main effects",
    "pairwise": "a logistic regression with pairwise interactions",
    "cbps": "a covariate-balancing propensity score",
    "mob": "model-based recursive partitioning",
    "crf": "a conditional inference forest",
    "gbm": "gradient tree boosting",
    "mboost": "componentwise model-based boosting",
}
CHANGES = {
    "missing": "Some codes of {} were treated as missing.",
    "recode": "Answers to {} were recoded.",
    "band": "Values of {} were grouped into bands.",
    "impute": "Missing answers to {} were imputed.",
    "pool": "Small levels of {} were pooled for raking.",
    "keep-share": "Respondents who lack {} kept their share of the weight in raking.",
    "drop": "Respondents without a usable {} were left out.",
    "rescale": "The targets for {} were rescaled to the population size.",
    "label": "Codes of {} were read by their labels.",
    "prefix": "Each file numbered its own rows, so the file's name was put before each {}.",
    "respell": "Spellings of the answers to {} were made to agree.",
}
CALIBRATIONS = {"raking": "raked", "linear": "calibrated linearly", "logit": "calibrated by bounded logit"}


def statement_section(study: Study, tables: Tables) -> Section:
    given = study.disclosure
    probability, nonprobability = sample_sizes(tables)
    parts = {
        "Study": _stated(
            {
                "Sponsor": given.sponsor,
                "Conducted by": given.conducted_by,
                "Population": given.population,
                "Question wording": given.questionnaire,
            }
        ),
        "Probability sample": _probability_sample(study, tables, probability),
        "Opt-in sample": _opt_in_sample(study, tables, nonprobability),
        "Data processing": _processing(study, tables),
        "Weighting": _weighting(study, tables),
        "Precision": _precision(study, tables),
        "Small areas": area_sentences(study, tables),
        "Limitations": _limitations(study, tables),
        "Not stated": _missing(study),
    }
    paragraphs = [Paragraph(text, title) for title, part in parts.items() if (text := " ".join(part))]
    return Section("Methods statement", "", paragraphs)


def _stated(items: dict[str, str | None]) -> Iterator[str]:
    for name, value in items.items():
        if value:
            yield f"{name}: {value.strip().removesuffix('.')}."


def _fieldwork(given: SampleDisclosure) -> Iterator[str]:
    dates = given.field_dates
    when = " to ".join(map(str, dates)) if isinstance(dates, tuple) else dates
    return _stated({"Recruitment": given.recruitment, "Mode": given.mode, "Field dates": when})


def _probability_sample(study: Study, tables: Tables, size: int) -> Iterator[str]:
    if not study.probability:
        return
    design = [
        word
        for word, key in (("stratified", study.probability.strata), ("clustered", study.probability.psu))
        if key
    ]
    yield f"{size:,} respondents come from a {', '.join(design)}{' ' * bool(design)}probability sample."
    yield from _fieldwork(study.disclosure.probability)
    yield from response_rate_sentences(tables)
    yield from _stated({"Response rate": study.disclosure.probability.response_rate})


def _opt_in_sample(study: Study, tables: Tables, size: int) -> Iterator[str]:
    if not study.nonprobability:
        return
    yield f"{size:,} respondents come from a nonprobability sample; their chances of selection are unknown."
    if (vendors := tables["respondents"]["vendor"].nunique()) > 1:
        yield f"They came from {vendors:,} vendors."
        if has_pseudo_weights(study) and study.pseudo_weights.kind == "calibrated-kernel":
            yield f"Each vendor's respondents were weighted{' and judged' * is_blend(study)} apart."
    yield from _fieldwork(study.disclosure.nonprobability)


def _processing(study: Study, tables: Tables) -> Iterator[str]:
    yield from _stated({"Before weighting": study.disclosure.data_quality})
    yield from screening_sentences(study, tables)
    if "preparation" in tables:
        changes = tables["preparation"]
        # How the files were read, and what was done to the reference, is no treatment of the respondents.
        is_reading = changes["action"].isin(["rename", "number"]) | (
            (changes["action"] == "drop") & ~changes["detail"].str.endswith("base weight")
        )
        changes = changes[~is_reading & (changes["source"] != REFERENCE)]
        for action, rows in changes.groupby("action", sort=False, observed=True):
            sentence = CHANGES.get(action, f"The change “{action}” was made to {{}}.")
            yield sentence.format(series(rows["variable"].dropna().unique()))


def _limits(limits: Limits, whose: str) -> Iterator[str]:
    bounds = [
        f"{word} {value:g}" for word, value in (("at least", limits.floor), ("at most", limits.cap)) if value
    ]
    if bounds:
        yield f"{whose} were held to {' and '.join(bounds)} times the mean weight."


def _weighting(study: Study, tables: Tables) -> Iterator[str]:
    steps = [
        _raking(study, tables),
        _pseudo_weighting(study, tables) if has_pseudo_weights(study) and not study.tracker else iter(()),
    ]
    yield from nonresponse_sentences(study, tables)
    for sentences in steps if study.probability else steps[::-1]:
        yield from sentences
    yield from reference_sentences(study, tables)
    yield from trimming_sentences(tables)
    if "tracked_vendors" in tables:
        yield tracker_method(tables)
    if is_blend(study):
        yield from _blending(study, tables)
    method = f"the method {study.study.method} and " * has_pseudo_weights(study)
    yield f"The software was svyblend, with {method}the seed {study.study.seed}."


def _raking(study: Study, tables: Tables) -> Iterator[str]:
    whose = "The probability sample's base weights" if study.probability else "The opt-in sample's weights"
    whose = "These weights" if study.nonresponse else whose
    if "margin_fit" in tables and len(fit := tables["margin_fit"]):
        margins = series(fit["margin"].unique(), 30)
        yield f"{whose} were {CALIBRATIONS[study.rake.distance]} to population totals for {margins}."
        yield from _stated({"Source of the totals": study.disclosure.target_source})
    else:
        yield f"{whose} were not adjusted to population totals."
    yield from _limits(
        study.rake, f"Within each {study.rake.within}, they" if study.rake.within else "The weights"
    )


def _pseudo_weighting(study: Study, tables: Tables) -> Iterator[str]:
    ranking, settings = tables["feature_ranking"], study.pseudo_weights
    kept = ranking.loc[ranking["selected"], "variable"]
    how = PSEUDO_WEIGHTS.get(settings.kind, f"the method {settings.kind}")
    yield f"Opt-in respondents were weighted by {how.format(yardstick=yardstick(study))}."
    if (classifier := getattr(settings, "classifier", None)) is not None:
        yield f"Propensities came from the classifier {type(classifier).__name__}."
    elif model := getattr(settings, "model", None):
        yield f"Propensities came from {MODELS.get(model, model)}."
    if "tuning" in tables and len(tuning := tables["tuning"]) > 1:
        for chosen in tuning.loc[tuning["chosen"], "setting"].head(1):
            yield f"Of {len(tuning):,} settings tried, “{setting(chosen)}” was chosen."
    yield f"The covariates were {series(kept, 40)}" + (
        f", chosen from {len(ranking):,} by XGBoost." if len(kept) < len(ranking) else "."
    )


def _blending(study: Study, tables: Tables) -> Iterator[str]:
    composite = study.composite
    if (share := getattr(composite, "probability_share", None)) is not None:
        yield f"The two samples were combined with the probability sample's share set to {share:g}."
    elif not study.tracker:
        how = COMPOSITES.get(composite.kind, f"by the method {composite.kind}")
        yield f"The two samples were combined {how}."
    if "margin_fit" in tables and tables["margin_fit"]["required"].any():
        yield "The blend was calibrated to the population totals."
    within = "Within each sample, the" if "protection" in tables else "The"
    yield from _limits(composite, f"{within} blended weights")
    yield from assumption_sentences(tables)


def _precision(study: Study, tables: Tables) -> Iterator[str]:
    final = tables["design_effects"].iloc[-1]
    yield (
        f"Kish's design effect from the unequal final weights is {fixed(final['design_effect'])}, "
        f"an effective size of {count(final['effective_size'])}."
    )
    if "replicate_scales" not in tables:
        yield "No standard errors were computed, so no margin of error should be quoted."
        return
    scales = tables["replicate_scales"]
    kind = {"supplied": "supplied with the probability sample", "jackknife": "from the stratified jackknife"}
    yield (
        f"Standard errors come from {counted(len(scales), 'replicate')} "
        f"{kind.get(study.variance.method, 'from the bootstrap')}, which resample "
        f"{'both samples' if is_blend(study) else 'the sample'}"
        f"{', nonrespondents included,' * bool(study.nonresponse)} and repeat the weighting"
        f"{', with any matches and tuning held fixed' * has_pseudo_weights(study)}. They include the design "
        f"effect of weighting{' and of clustering' if study.probability and study.probability.psu else ''}. "
        f"Intervals are at the {100 * study.estimates.confidence:g}% level, "
        f"on {count(scales['degrees_of_freedom'].iloc[0])} "
        "degrees of freedom."
    )
    if "estimates" in tables:
        estimates = tables["estimates"]
        shares = estimates[estimates["by"].isna() & estimates["level"].notna()].dropna(subset="se")
        if len(widths := (shares["upper"] - shares["lower"]) / 2):
            widest = f"±{100 * widths.max():.1f} percentage points"
            yield f"For the whole population, the largest margin of error of a share is {widest}."
            yield "Those of groups are larger."
    if not study.nonprobability:
        return
    if "tracked_vendors" in tables:
        yield (
            "Because opt-in respondents are used, these are model-based measures of precision. They include the "
            "uncertainty of the learned bias, its drift, and a jump in it that is too small to detect."
        )
        return
    if "protection" in tables and "outcome_shares" in tables:
        yield (
            "Because part of the sample is opt-in, these are model-based measures of precision. For the shared "
            "questions they include an allowance for opt-in bias that is too small to detect."
        )
        return
    yield (
        f"Because {'part of ' * is_blend(study)}the sample is opt-in, these are model-based measures of precision. "
        "They assume that the opt-in respondents were drawn independently and that, after weighting, they "
        "answer as the population would; bias that remains is not counted."
    )


def _limitations(study: Study, tables: Tables) -> Iterator[str]:
    if not (study.probability or study.tracker):
        yield BIAS_LEFT_OUT
    elif "estimates" in tables:
        yield from opt_in_only_sentences(tables)
    yield (
        "Like any survey, this one is also subject to errors of coverage, nonresponse and measurement that "
        "these figures do not measure."
    )


def _missing(study: Study) -> Iterator[str]:
    given = study.disclosure.model_dump()
    for sample in ("probability", "nonprobability"):
        own = given.pop(sample)
        given |= {f"{sample}.{key}": value for key, value in own.items() if sample in study.samples}
    if not (study.rake.targets or study.rake.margins):
        del given["target_source"]
    if study.nonresponse:
        del given["probability.response_rate"]
    if study.screen:
        del given["data_quality"]
    if missing := [key for key, value in given.items() if not value]:
        yield (
            "AAPOR's disclosure standards also ask for items that only the researcher knows. Missing "
            f"from the study's [disclosure] section: {series(missing, len(missing))}."
        )

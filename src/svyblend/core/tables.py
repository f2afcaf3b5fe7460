"""The tables that stages make: what each holds, and the columns that readers can count on."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

PROBABILITY = "probability"
NONPROBABILITY = "nonprobability"
ROW_KEY = ("source", "id")
FILE_KEYS = {
    PROBABILITY: (PROBABILITY, "file"),
    NONPROBABILITY: (NONPROBABILITY, "file"),
    "targets": ("rake", "targets"),
}
"""The section and key of a study that name each raw table's file."""


@dataclass(frozen=True)
class Table:
    """`name` may end in `*`. Tables keyed by source and id hold respondents' records."""

    name: str
    stage: str
    about: str
    columns: tuple[str, ...]
    more_columns: str = ""

    @property
    def holds_records(self) -> bool:
        return "id" in self.columns or self.name.startswith("raw_")


def _table(name: str, stage: str, about: str, columns: str, more_columns: str = "") -> Table:
    return Table(name, stage, about, tuple(columns.split()), more_columns)


_LEVELS = "variable kind level in_probability in_nonprobability"
_INTERVAL = "estimate se lower upper"

TABLES = (
    _table("raw_probability", "ingest", "The probability file as read.", "", "the file's columns"),
    _table("raw_nonprobability", "ingest", "The nonprobability file as read.", "", "the file's columns"),
    _table("raw_targets", "ingest", "The targets file as read.", "", "the file's columns"),
    _table("raw_variable_labels", "ingest", "The files' labels for their columns.", "file column label"),
    _table("raw_value_labels", "ingest", "The files' labels for their codes.", "file column code label"),
    _table("raw_missing_codes", "ingest", "Codes that a file declares missing.", "file column code"),
    _table("raw_missing_ranges", "ingest", "Ranges that a file declares missing.", "file column low high"),
    _table("raw_notation", "ingest", "How each text file writes numbers.", "file decimal separator"),
    _table(
        "respondents",
        "validate",
        "Both samples' design: probability rows first, each sample in order of id. Null where undeclared.",
        "source id base_weight stratum psu vendor",
    ),
    _table("covariates", "validate", "Typed covariates.", "source id", "one a covariate"),
    _table("outcomes", "validate", "Typed outcomes; null where not asked.", "source id", "one an outcome"),
    _table("groups", "validate", "The variables in `[estimates] by`.", "source id", "one a variable"),
    _table("covariate_levels", "validate", "One row a level, in order; one for a number.", _LEVELS),
    _table("outcome_levels", "validate", "The same for the outcomes.", _LEVELS),
    _table("group_levels", "validate", "The same for the groups.", _LEVELS),
    _table("margins", "validate", "Each row's level of each margin, or null.", "source id", "one a margin"),
    _table("targets", "validate", "Population totals; every margin has the same sum.", "margin level total"),
    _table("supplied_replicates", "validate", "The file's own replicate weights.", "source id", "one each"),
    _table("preparation", "validate", "Each change made to the data.", "source variable action detail rows"),
    _table("raked_weights", "rake", "The probability sample's weights.", "source id raked_weight"),
    _table(
        "feature_ranking",
        "select",
        "Covariates by their share of XGBoost's total gain; null where none had to be dropped.",
        "variable gain rank selected",
    ),
    _table(
        "predictions",
        "outcome_models",
        "Cross-fitted predictions of the outcomes.",
        "source id",
        "one a row of `outcome_models`",
    ),
    _table(
        "outcome_models",
        "outcome_models",
        "One model a numeric outcome or modelled level.",
        "outcome level column rows sd trees r_squared",
    ),
    _table("pseudo_weights", "pseudo_weights", "The opt-in sample's weights.", "source id pseudo_weight"),
    _table(
        "coverage",
        "pseudo_weights",
        "Whether the pseudo-weights stand for a probability row, and whether no opt-in row is near it.",
        "source id represented uncovered",
    ),
    _table("matches", "pseudo_weights", "Each opt-in row's donor.", "id donor_id distance ties share"),
    _table(
        "unmatched",
        "pseudo_weights",
        "Probability rows that no opt-in row took, with the distance to the nearest one.",
        "source id distance uncovered",
    ),
    _table("vendor_propensities", "pseudo_weights", "Each vendor's model.", "source id", "one a vendor"),
    _table("covariate_scales", "pseudo_weights", "How `auto` standardises numbers.", "variable centre scale"),
    _table("propensities", "pseudo_weights", "The fitted chance of being opt-in.", "source id propensity"),
    _table("tuning", "pseudo_weights", "The grid and its scores.", "setting criterion score chosen"),
    _table("model_parameters", "pseudo_weights", "The chosen propensity model.", "term value"),
    _table("pseudo_weight_summary", "pseudo_weights", "Bandwidth, tie rate and such.", "measure value"),
    _table(
        "weights",
        "composite",
        "The weights at each stage; `weight` is the blend.",
        "source id base_weight raked_weight pseudo_weight weight",
    ),
    _table(
        "residual_variances",
        "composite",
        "For `auto`: each outcome's residual variance, the clusters' effect on it, and its bias draw's terms.",
        "outcome level probability_variance variance cluster_effect draw_centre draw_scale",
    ),
    _table(
        "cell_moments",
        "composite",
        "For `auto`: the unweighted mean and variance in each cell that has a target.",
        "outcome level by group mean variance",
    ),
    _table("blend", "composite", "Lambda, effective sizes and the opt-in share.", "measure value"),
    _table(
        "vendors",
        "composite",
        "For `auto` with several vendors: the share of the blend that each one's bias allows.",
        "vendor n effective_size share",
    ),
    _table(
        "outcome_shares",
        "composite",
        "For `auto`: the evidence of bias in each outcome, and the opt-in share that it allows.",
        "outcome level vendor gap z opt_in_share target",
    ),
    _table(
        "small_area_estimates",
        "composite",
        "For `small-area`: each domain's estimates, smoothed variances and EBLUP, and whether it is met.",
        "outcome level domain probability_n probability_estimate probability_variance nonprobability_n "
        "nonprobability_estimate nonprobability_variance eblup mse blended met flag",
    ),
    _table("small_area_parameters", "composite", "The Fay-Herriot fits.", "outcome level term value"),
    _table(
        "replicate_scales",
        "replicates",
        "Variance is the sum of scale × (replicate − estimate)².",
        "replicate chunk method scale degrees_of_freedom",
    ),
    _table(
        "replicate_weights_*",
        "replicates",
        "A chunk of replicates of `weight`.",
        "source id",
        "one a replicate",
    ),
    _table(
        "replicate_sample_weights_*",
        "replicates",
        "The same of `raked_weight` and `pseudo_weight`, which weight each sample alone.",
        "source id",
        "one a replicate",
    ),
    _table(
        "balance",
        "diagnose",
        "Means, and standardised differences from the raked probability sample.",
        "variable level probability unweighted pseudo_weighted blended smd_before smd_after smd_blended",
    ),
    _table(
        "design_effects",
        "diagnose",
        "Kish's measures for the weights at each stage.",
        "stage source n total minimum median mean maximum cv design_effect effective_size",
    ),
    _table(
        "margin_fit",
        "diagnose",
        "Totals against targets; `required` where the blend must meet them.",
        "margin level target base raked blended raked_error blended_error required",
    ),
    _table(
        "weight_distribution",
        "diagnose",
        "Histograms of weight over mean weight.",
        "stage source lower upper rows",
    ),
    _table(
        "overlap",
        "diagnose",
        "Histograms of the propensities, as shares of each sample.",
        "lower upper probability unweighted pseudo_weighted",
    ),
    _table("quality", "diagnose", "The values that `[checks]` judges.", "measure subject value"),
    _table(
        "estimates",
        "estimate",
        "Shares and means.",
        f"outcome level by group n {_INTERVAL} probability_estimate probability_se sample effective_size "
        "unreliable",
    ),
    _table("totals", "estimate", "Population totals.", f"outcome level by group n {_INTERVAL}"),
    _table(
        "quantiles", "estimate", "Quantiles of numeric outcomes.", f"outcome quantile by group n {_INTERVAL}"
    ),
    _table(
        "differences",
        "estimate",
        "`group` less `other_group`.",
        f"outcome level by group other_group {_INTERVAL} p_value",
    ),
    _table(
        "gains",
        "estimate",
        "What the opt-in sample bought, for each outcome in both samples; `gain` is in effective cases.",
        "outcome level estimate se probability_estimate probability_se nonprobability_estimate gap gap_se "
        "opt_in_share probability_effective_size effective_size gain",
    ),
    _table(
        "cross_checks",
        "estimate",
        "Mass-imputation and doubly robust estimates.",
        f"outcome level estimator {_INTERVAL}",
    ),
    _table("estimate_quality", "estimate", "More values that `[checks]` judges.", "measure subject value"),
    _table(
        "checks",
        "publish",
        "Each check's result: passed, warning, waived or failed.",
        "stage table check kind subject status value warn stop message",
    ),
)


def definition(name: str) -> Table | None:
    """A method may add tables of its own, which have no definition here."""
    return next((table for table in TABLES if fnmatchcase(name, table.name)), None)

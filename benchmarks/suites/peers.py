"""Our kernels and public calls beside other programs. A row ending in `-call` times all of `svyblend.weight`."""

from dataclasses import replace

from benchmarks.bench import Row, Side
from benchmarks.inputs import Kern, Raking, Scores, Survey
from benchmarks.race import Race, correlated, within

SEARCH = Survey(5000, 10_000, "matching")
GOWER = Race(
    "Gower search, 10,000 × 5,000, 20 variables",
    SEARCH,
    Side("our_kernels:gower"),
    "scikit-learn",
    Side("peer_scikit_learn:gower", "scikit-learn"),
    within(1e-9),
    30,
)


def _matching(covariates: int) -> Race:
    """Only with more than 20 covariates is there any ranking to do."""
    job, inputs = f"matching, whole call, {covariates} covariates", replace(SEARCH, covariates=covariates)
    return replace(GOWER, job=job, inputs=inputs, ours=Side("our_calls:matching"), target=2)


def _kernel(shape: str, target: float) -> Race:
    return Race(
        f"Kernel sums, {shape}, 5,000 × 5,000",
        Scores(),
        Side("our_kernels:kernel", arguments=(shape,)),
        "dense NumPy",
        Side("peer_numpy:kernel", "scikit-learn", (shape,)),
        within(1e-6, relative=True),
        target,
    )


def _learner(job: str, inputs: Kern, peer: str, least: float, target: float | None, fits: int = 1) -> Race:
    ours = Side("our_kernels:learner", arguments=(inputs.method.removeprefix("kw-"),))
    agree = correlated(least, fits)
    return Race(f"{job}, 5,000 + 5,000", inputs, ours, f"R {peer}", Side(peer, "r"), agree, target)


def _rake(job: str, inputs: Raking, peer: str, tolerance: float) -> Race:
    theirs = Side(f"peer_{peer}:rake", peer)
    return Race(job, inputs, Side("our_kernels:rake"), peer, theirs, within(tolerance, relative=True), 2)


def _balance(job: str, inputs: Survey, replicates: int, target: float | None) -> Race:
    """The two are different estimators, and balance's shrinks much more. So their log weights need only correlate."""
    ours, theirs = (
        Side("our_calls:auto", arguments=(str(replicates),)),
        Side("peer_balance:adjust", "balance", limit=40),
    )
    return Race(
        f"auto, {job}, {replicates} replicates", inputs, ours, "balance", theirs, correlated(0.7), target
    )


def _replicates(method: str) -> Race:
    many, none = (Side("our_calls:auto", arguments=(count,)) for count in ("200", "0"))
    job, agree = f"{method}, 1,000 + 1,000, 200 replicates", within(1e-9)
    return Race(job, Kern(method, rows=1000), many, "the same with none", none, agree, longest=4)


def _analysis(job: str, call: str, peer: str, target: float) -> Race:
    """Estimates and standard errors from our weights and replicates. svy centres a regression's on their mean."""
    name, theirs = (
        ("svy", Side(f"peer_svy:{call}", "svy")) if peer == "svy" else (f"R {peer}", Side(peer, "r"))
    )
    agree = within(0.02 if (call, peer) == ("regression", "svy") else 1e-4, relative=True)
    inputs = Survey(1000, 4000, replicates=200, outcomes=100)
    return Race(
        f"{job}, 5,000 rows, 200 replicates",
        inputs,
        Side(f"our_analyses:{call}"),
        name,
        theirs,
        agree,
        target,
    )


def _areas(name: str, peer: Side, target: float | None = 4) -> Race:
    """Our call reads the frames, fits, poststratifies, cross-validates and gives intervals."""
    inputs = Survey(
        5000, 0, replicates=200, covariates=6, outcomes=1, areas=50, areas_as="model", reference=25_000
    )
    job = "An area model, 5,000 rows, seven random effects"
    return Race(job, inputs, Side("our_analyses:areas"), name, peer, correlated(0.95), target)


ALONE = Survey(0, 10_000, covariates=8, reference=500_000)
GBM = _learner("GBM, 25 settings from 5 models", Kern("kw-gbm"), "gbm", 0.97, None, fits=25)
MOB = _learner("MOB, depth 3", Kern("kw-mob", (("depth", 3),)), "glmtree", 0.99, 100)
CRF = _learner("CRF, one setting", Kern("kw-crf", (("mincriterion", 0.95),)), "cforest", 0.98, 20)

ROWS: dict[str, Row] = {
    "gower": GOWER,
    "matching-20-call": _matching(20),
    "matching-25-call": _matching(25),
    "kernel-triangular": _kernel("triangular", 100),
    "kernel-gaussian": _kernel("gaussian", 20),
    "kw-main-call": Race(
        "kw-main, whole call, 5,000 + 5,000",
        Kern("kw-main"),
        Side("our_calls:kw_main"),
        "dense NumPy, scikit-learn",
        Side("peer_scikit_learn:kw_main", "scikit-learn"),
        within(1e-5, relative=True),
    ),
    "gbm": GBM,
    "gbm-call": replace(GBM, job="kw-gbm, whole call, full grid", ours=Side("our_calls:kw_gbm")),
    "mob": MOB,
    "mob-call": replace(MOB, job="kw-mob, whole call, depth 3", ours=Side("our_calls:propensities")),
    "crf": CRF,
    "crf-call": replace(CRF, job="kw-crf, whole call, one setting", ours=Side("our_calls:propensities")),
    "mboost": _learner("Additive MBoost, 500 steps", Kern("kw-mboost"), "gamboost", 0.99, 5),
    "rake-million": _rake("Raking, 1,000,000 rows, 5 margins", Raking(1_000_000), "rimpy", 1e-6),
    "rake-replicates": _rake("Raking, 5,000 rows × 200 replicates", Raking(5000, 200), "svy", 1e-3),
    "auto-call": _balance("1,000 + 4,000, 6 questions", Survey(1000, 4000), 200, 8),
    "auto-300-call": _balance(
        "1,000 + 4,000, 300 questions", Survey(1000, 4000, outcomes=300, declared=6), 200, 1
    ),
    "reference-call": _balance("10,000 against a reference of 500,000", ALONE, 0, 10),
    "reference-replicates-call": _balance("10,000 against a reference of 500,000", ALONE, 200, None),
    "tables-svy": _analysis("100 questions by 20 columns", "tables", "svy", 4),
    "tables-r": _analysis("100 questions by 20 columns", "tables", "svyby", 50),
    "regression-svy": _analysis("Logistic regression, 20 terms", "regression", "svy", 2),
    "regression-r": _analysis("Logistic regression, 20 terms", "regression", "svyglm", 10),
    "areas-gpboost": _areas("the fit alone by GPBoost", Side("peer_gpboost:areas", "gpboost", ("fit",))),
    "areas-gpboost-whole": _areas(
        "fit and predictions by GPBoost", Side("peer_gpboost:areas", "gpboost", ("whole",)), None
    ),
    "areas-lme4": _areas("the fit alone, nAGQ = 0, by R lme4", Side("glmer", "r")),
    **{f"replicates-{name}": _replicates(f"kw-{name}") for name in ("gbm", "crf", "mob", "mboost")},
}

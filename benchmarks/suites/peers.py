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


def _learner(job: str, inputs: Kern, peer: str, least: float, target: float, fits: int = 1) -> Race:
    ours = Side("our_kernels:learner", arguments=(inputs.method.removeprefix("kw-"),))
    agree = correlated(least, fits)
    return Race(f"{job}, 5,000 + 5,000", inputs, ours, f"R {peer}", Side(peer, "r"), agree, target)


def _rake(job: str, inputs: Raking, peer: str, tolerance: float) -> Race:
    theirs = Side(f"peer_{peer}:rake", peer)
    return Race(job, inputs, Side("our_kernels:rake"), peer, theirs, within(tolerance, relative=True), 2)


GBM = _learner("GBM, the 25 settings", Kern("kw-gbm"), "gbm", 0.97, 20, fits=25)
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
    # The two are different estimators, and balance's shrinks much more. So their log weights need only correlate.
    "auto-call": Race(
        "auto, whole call, 1,000 + 4,000, 200 replicates",
        Survey(1000, 4000, replicates=200),
        Side("our_calls:auto"),
        "balance",
        Side("peer_balance:adjust", "balance"),
        correlated(0.7),
        4,
    ),
}

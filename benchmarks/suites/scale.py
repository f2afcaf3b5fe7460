"""Long and wide studies through `svyblend run`, how the calls grow, and a simulation on Dask."""

import shutil
from dataclasses import replace
from functools import cache, partial

from benchmarks.bench import Bench, Row, Side
from benchmarks.inputs import Survey, Trials
from benchmarks.race import Race, within
from benchmarks.results import Result
from benchmarks.sides.our_analyses import CALLS
from svyblend.warehouse.runs.finding import find_run

MAX_GROWTH = 12
MAX_GROWTH_OF_MATCHING_TIME = 100
"""Ten times the rows in each sample make a hundred times the pairs."""


@cache
def through_the_command(survey: Survey, bench: Bench, *, about: str = "") -> Result:
    bench.warm_up(survey)
    cost, run = bench.run(survey)
    stages = {stage.name: stage.seconds for stage in find_run(str(run), None).manifest.stages}
    shutil.rmtree(run.parents[1])
    slowest = sorted(stages, key=stages.__getitem__, reverse=True)[:3]
    note = ", ".join(f"{name} {stages[name]:.1f} s" for name in slowest)
    return Result(f"{survey}{about and ', '}{about}", cost, note=note, details=stages)


def tenth(survey: Survey) -> Survey:
    sizes = {key: getattr(survey, key) // 10 for key in ("probability", "opt_in", "reference", "areas")}
    return replace(survey, **sizes)


def call_growth(side: Side, small: Survey, large: Survey, what: str, bench: Bench) -> Result:
    before, after = (bench.time(side, survey).cost for survey in (small, large))
    ratio = after.seconds / before.seconds
    job, target = f"{large}, {large.outcomes} questions", f"≤ {MAX_GROWTH}× as long"
    return Result(
        job, after, f"a tenth of the {what}", before, ratio, target, bench.judge(ratio <= MAX_GROWTH)
    )


def growth(survey: Survey, gigabytes: float, bench: Bench) -> Result:
    """Start-up flatters the whole command's growth, so that of its stages alone must meet the target too."""
    small, large = through_the_command(tenth(survey), bench), through_the_command(survey, bench)
    assert small.ours and large.ours
    grown = {
        "time": large.ours.seconds / small.ours.seconds,
        "stages' time": sum(large.details.values()) / sum(small.details.values()),
        "memory": large.ours.tree_memory / small.ours.tree_memory,
        "main memory": large.ours.main_memory / small.ours.main_memory,
    }
    most_time = MAX_GROWTH_OF_MATCHING_TIME if survey.method == "matching" else MAX_GROWTH
    met = all(factor <= (most_time if "time" in name else MAX_GROWTH) for name, factor in grown.items())
    return replace(
        large,
        peer_name="a tenth of the rows",
        peer=small.ours,
        ratio=grown["time"],
        target=f"≤ {most_time}× as long, {MAX_GROWTH}× the memory, {gigabytes:g} GB",
        status=bench.judge(met and large.ours.tree_memory <= gigabytes * 1e9),
        note=f"{large.note}; growth: {', '.join(f'{name} {factor:.1f}×' for name, factor in grown.items())}",
        details=large.details | {f"growth of {name}": factor for name, factor in grown.items()},
    )


MILLION = Survey(20_000, 1_000_000)
LONG = {
    "auto": (MILLION, 4),
    "matching": (replace(MILLION, method="matching"), 4),
    "kw-gbm": (replace(MILLION, method="kw-gbm"), 4),
    "replicates": (replace(MILLION, replicates=200), 6),
    "questions": (replace(MILLION, outcomes=100, declared=6), 6),
    "reference": (Survey(0, 100_000, replicates=200, covariates=8, reference=1_000_000), 4),
    "nonresponse": (Survey(1_000_000, 0, replicates=200, nonresponse=True), 6),
}
COUNTRY = Survey(20_000, 180_000, covariates=6, outcomes=1, areas=3000, areas_as="model", reference=560_000)
"""Its reference has over 500,000 cells."""
USUAL = Survey(5000, 20_000, replicates=200)
GROWING = {
    "weight": Side("our_calls:design", arguments=("plain",)),
    "tracker": Side("our_calls:fourth_wave"),
    "trend": Side("our_analyses:trend"),
    **{name: Side("our_analyses:call", arguments=(name,)) for name in CALLS},
}
LONGER, WIDER = Survey(10_000, 90_000, replicates=50), Survey(1000, 4000, replicates=50, outcomes=300)
MANY_AREAS = Survey(15_000, 30_000, replicates=200, areas=3000)
WIDE = {
    "covariates": ("500 covariates", replace(USUAL, covariates=500)),
    "levels-covariate": ("a covariate of 3,000 levels", replace(MANY_AREAS, areas_as="covariate")),
    "levels-margin": ("a margin of 3,000 levels", replace(MANY_AREAS, areas_as="margin")),
    "levels-by": ("by 3,000 levels", replace(MANY_AREAS, areas_as="by")),
    "outcomes": ("200 outcomes", replace(USUAL, outcomes=200)),
    "groups": ("by 50 groups", replace(USUAL, areas=50, areas_as="by")),
}

ROWS: dict[str, Row] = {
    **{f"tenth-{name}": partial(through_the_command, tenth(survey)) for name, (survey, _) in LONG.items()},
    **{f"million-{name}": partial(growth, *its) for name, its in LONG.items()},
    **{
        f"wide-{name}": partial(through_the_command, survey, about=about)
        for name, (about, survey) in WIDE.items()
    },
    "many-areas": partial(growth, COUNTRY, 4),
    **{
        f"grow-rows-{name}": partial(call_growth, side, tenth(LONGER), LONGER, "rows")
        for name, side in GROWING.items()
    },
    **{
        f"grow-questions-{name}": partial(
            call_growth, GROWING[name], replace(WIDER, outcomes=30), WIDER, "questions"
        )
        for name in ("weight", "tracker", "trend", "data", "estimate", "book", "report")
    },
    "dask": Race(
        "300 trials on two Dask workers",
        Trials(300),
        Side("our_dask:simulate", arguments=("2",)),
        "one worker",
        Side("our_dask:simulate", arguments=("1",)),
        within(0),
        1.7,
    ),
}

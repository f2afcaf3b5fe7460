"""Every method, design, call, reader, exporter and command, on a small and a large input."""

from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from uuid import uuid4

from benchmarks.bench import Bench, Row, Side
from benchmarks.inputs import Survey
from benchmarks.results import Result
from benchmarks.sides.our_analyses import CALLS
from svyblend.study.methods import PRESETS

SIZES = {"small": Survey(600, 900, replicates=20), "large": Survey(5000, 50_000, replicates=20)}
# Nothing here can write .sas7bdat, .xls or .ods. They share their readers with .xpt and .xlsx.
READERS = ("csv", "tsv", "parquet", "xlsx", "sav", "zsav", "dta", "xpt")
EXPORTERS = ("csv", "parquet", "xlsx", "sav", "dta", "crosstabs")
COMMANDS = {
    "demo": "demo {new}",
    "init": "init probability.csv nonprobability.csv --output {new}.toml",
    "check": "check study.toml",
    "run": "run study.toml --runs {new}",
    "rerun": "run study.toml",
    "resume": "resume {run}",
    "compare": "compare study.toml --runs {new}",
    "export": "export {run} {new}.csv",
    "tables": "tables {run} {new}.xlsx",
    "tables-html": "tables {run} {new}.html",
    "plan": "plan {run} --probability-cost 100 --opt-in-cost 10 --budget 100000",
    "trend": "trend --out {new}",
    "publish": "publish sealed {new}",
    "runs": "runs",
    "show": "show {run}",
    "trace": "trace {run} r0000001 --source nonprobability",
    "diff": "diff {run} {other}",
    "sql": "sql {run} {query}",
    "prune": "prune --keep 0 --dry-run",
    "release": "release {run} --name {new} --by benchmark",
    "verify": "verify sealed",
    "recompute": "verify sealed --recompute",
    "serve": "serve study.toml --cron {never} --json",
    "simulate": "simulate kern --setting D --method auto --trials {trials} --out {new}",
}


def in_process(side: Side, survey: Survey, bench: Bench) -> Result:
    return Result(_size(survey), bench.time(side, survey).cost)


def command(line: str, survey: Survey, bench: Bench) -> Result:
    run, other = _history(survey, bench)
    fields = {
        "run": run,
        "other": other,
        "new": f"new-{uuid4().hex[:8]}",
        "query": "SELECT source, sum(weight) FROM weights GROUP BY source",
        "never": "0 0 29 2 *",
        "trials": 5 if bench.quick else survey.probability // 50,
    }
    arguments = [word.format(**fields) for word in line.split()]
    cost, _ = bench.svyblend(*arguments, folder=run.parents[1], until_output=arguments[0] == "serve")
    own_size = {"demo": "its own study", "simulate": f"{fields['trials']} trials"}
    return Result(own_size.get(arguments[0], _size(survey)), cost)


def opening(survey: Survey, bench: Bench) -> Result:
    """With Python's start and the imports, which a user of `open` meets at once."""
    folder = _history(survey, bench)[0].parents[1]
    return Result(
        _size(survey), bench.python("-c", "import svyblend; svyblend.open('sealed')", folder=folder)[0]
    )


def designs(survey: Survey) -> dict[str, tuple[str, Survey]]:
    """Each design's sections in `our_calls.DESIGNS`, and its inputs."""
    rows = survey.probability + survey.opt_in
    with_reference = replace(survey, covariates=8, reference=5 * rows)
    return {
        **{name: (name, survey) for name in ("trim", "screen", "vendors")},
        "probability": ("plain", replace(survey, probability=rows, opt_in=0)),
        "nonresponse": ("plain", replace(survey, probability=rows, opt_in=0, nonresponse=True)),
        "reference": ("plain", replace(with_reference, probability=0)),
        "questions": ("plain", replace(survey, outcomes=100, declared=6)),
        "areas": ("plain", replace(with_reference, areas=survey.probability // 10, areas_as="model")),
    }


@cache
def _history(survey: Survey, bench: Bench) -> tuple[Path, Path]:
    """A released run, and one of the same files under another method."""
    run = bench.run(survey)[1]
    folder = run.parents[1]
    bench.svyblend("release", run, "--name", "sealed", "--by", "benchmark", folder=folder)
    (folder / "other.toml").write_text((folder / "study.toml").read_text().replace('"auto"', '"matching"'))
    bench.svyblend("run", "other.toml", folder=folder)
    return run, next(path.parent for path in run.parent.glob("*/manifest.json") if path.parent != run)


def _size(survey: Survey) -> str:
    return f"{survey.probability:,} + {survey.opt_in:,}, {survey.replicates} replicates"


SIDES = {
    **{f"method-{name}": Side("our_calls:weights", arguments=(name,)) for name in PRESETS},
    **{f"call-{name}": Side("our_analyses:call", arguments=(name,)) for name in CALLS},
    "design-tracker": Side("our_calls:fourth_wave"),
    "call-trend": Side("our_analyses:trend"),
    **{f"read-{name}": Side("our_files:read", arguments=(name,)) for name in READERS},
    **{f"export-{name}": Side("our_files:export", arguments=(name,)) for name in EXPORTERS},
}
ROWS: dict[str, Row] = {}
for size, its_survey in SIZES.items():
    for name, side in SIDES.items():
        # All pairs of 20 covariates make more terms than the small inputs have rows.
        own = replace(its_survey, covariates=10) if name.endswith("pairwise") else its_survey
        ROWS[f"{name}-{size}"] = partial(in_process, side, own)
    for name, (sections, own) in designs(its_survey).items():
        ROWS[f"design-{name}-{size}"] = partial(
            in_process, Side("our_calls:design", arguments=(sections,)), own
        )
    ROWS[f"call-open-{size}"] = partial(opening, its_survey)
    ROWS |= {f"command-{name}-{size}": partial(command, line, its_survey) for name, line in COMMANDS.items()}
del ROWS["command-demo-large"]

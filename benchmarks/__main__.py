"""Time svyblend beside its peers, check that the answers agree, and judge the ratios against the targets.

Exit status: 1 if a row fails, disagrees with its peer or misses its target.
"""

import argparse
import os
import signal
import sys
from fnmatch import fnmatch
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import environments, output
from benchmarks.bench import Bench, Row
from benchmarks.process import Failed
from benchmarks.results import Result
from benchmarks.suites import nonresponse, peers, scale, start_up, sweep, tracker

SUITES = {
    "peers": peers.ROWS | nonresponse.ROWS | tracker.ROWS | start_up.ROWS,
    "scale": scale.ROWS,
    "sweep": sweep.ROWS,
}


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", default=["peers"], help=f"{', '.join(SUITES)}, rows, or patterns such as 'rake*'")
    add("--skip", action="append", default=[], metavar="PATTERN", help="leave these rows out")
    add("--list", action="store_true", help="name the rows and run nothing")
    add("--install", action="store_true", help="install every peer and run nothing")
    add("--quick", action="store_true", help="tiny inputs: checks the answers, and judges no speed")
    add("--seed", type=int, default=2027, help="of the generated inputs")
    add("--timeout", type=float, default=1800, metavar="SECONDS", help="for each process")
    add("--json", type=Path, default=Path(__file__).with_name("results.json"), metavar="FILE", help="results")
    add("--rscript", default=os.environ.get("RSCRIPT"), help="use this R and its packages (or set RSCRIPT)")
    return parser


def chosen(names: list[str], skipped: list[str]) -> dict[str, Row]:
    every = {name: row for suite in SUITES.values() for name, row in suite.items()}
    rows: dict[str, Row] = {}
    for pattern in names:
        found = SUITES.get(pattern) or {name: row for name, row in every.items() if fnmatch(name, pattern)}
        if not found:
            parser().error(f"no suite or row is named {pattern!r}; see --list {' '.join(SUITES)}")
        rows |= found
    return {name: row for name, row in rows.items() if not any(fnmatch(name, each) for each in skipped)}


def outcome(row: Row, bench: Bench) -> Result:
    try:
        return row(bench)
    except environments.Unavailable as error:
        return Result(status="no peer", note=str(error))
    except Failed as error:
        return Result(status="FAILED", note=str(error))


def main() -> int:
    options = parser().parse_args()
    rows = chosen(options.names, options.skip)
    if options.list:
        print(*rows, sep="\n")
        return 0
    if options.install:
        return 0 if environments.install_all() else 1
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that no process or input stays behind.
    results: dict[str, Result] = {}
    with TemporaryDirectory(prefix="svyblend-benchmarks-") as folder:
        bench = Bench(Path(folder), options.seed, options.quick, options.timeout, options.rscript)
        facts = output.facts(bench)
        for name, row in rows.items():
            results[name] = outcome(row, bench)
            output.print_line(name, results[name])
            output.write_json(options.json, facts, results)
    for suite, its_rows in SUITES.items():
        if own := {name: result for name, result in results.items() if name in its_rows}:
            title = f"{suite}, on tiny inputs and not the sizes named" if options.quick else suite
            output.print_table(title, own, slowest_first=suite == "sweep")
    print(f"\n{', '.join(f'{key}: {value}' for key, value in facts.items())}\nJSON: {options.json}")
    return int(any(result.status in ("MISSED", "DISAGREES", "FAILED") for result in results.values()))


if __name__ == "__main__":
    sys.exit(main())

"""What an exception means for a run, in words that hold no respondent's values."""

import errno
import os
import signal
import traceback
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from svyblend.errors import CheckError, InputError, Problem, SvyblendError
from svyblend.warehouse.runs.finding import ERROR_FILE
from svyblend.warehouse.runs.manifest import RunStatus

if TYPE_CHECKING:
    from svyblend.warehouse.runs.recorder import Recorder

_NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Terminated(KeyboardInterrupt):
    """SIGTERM, which unwinds a run as Ctrl-C does."""


class Interrupted(SvyblendError):
    def __init__(self, cause: signal.Signals) -> None:
        name = "Ctrl-C" if cause == signal.SIGINT else cause.name
        super().__init__(Problem("interrupted", f"It was interrupted by {name}."))
        self.exit_status = 128 + cause


class Transient(SvyblendError):
    """An I/O or lock error, which a second attempt may not meet."""


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _named(error: BaseException, name: str) -> bool:
    """By name, so that judging an error never has to import Prefect or DuckDB."""
    return any(kind.__name__ == name for kind in type(error).__mro__)


def interruption(error: BaseException) -> Interrupted | None:
    """DuckDB and Numba wrap a signal's exception in errors of their own."""
    for each in _chain(error):
        if isinstance(each, Terminated) or _named(each, "TerminationSignal"):
            return Interrupted(signal.SIGTERM)
        if isinstance(each, KeyboardInterrupt):
            return Interrupted(signal.SIGINT)
    return Interrupted(signal.SIGINT) if error.args == ("Query interrupted",) else None


def explain(error: BaseException, directory: Path | None) -> SvyblendError:
    """An unexpected error's own text may quote the data, so it goes only to a file in the run's folder."""
    if isinstance(error, Interrupted):
        return error
    if interrupted := interruption(error):
        return interrupted
    if isinstance(error, SvyblendError):
        return error
    for code in _NO_SPACE:
        if any(os.strerror(code) in str(each) for each in _chain(error)):
            message = f"A write failed for lack of space: {os.strerror(code)}."
            return SvyblendError(
                Problem("no-space", message, "Free some space; `svyblend prune` removes old runs.")
            )
    if isinstance(error, MemoryError) or _named(error, "OutOfMemoryException"):
        return SvyblendError(Problem("no-memory", "It ran out of memory.", "Use fewer workers."))
    if _named(error, "XGBoostError") and "libomp" in str(error):
        message = "XGBoost cannot load the OpenMP library."
        return SvyblendError(Problem("no-openmp", message, "On macOS, run `brew install libomp`."))
    hint = ""
    if directory:
        with suppress(OSError):
            (directory / ERROR_FILE).write_text("".join(traceback.format_exception(error)), encoding="utf-8")
            hint = f"The details are in {directory / ERROR_FILE}; they may quote respondents' data."
    if isinstance(error, OSError) or _named(error, "IOException"):
        cause = getattr(error, "strerror", None) or type(error).__name__
        file = getattr(error, "filename", None)
        return Transient(
            Problem("io-error", f"Reading or writing failed: {cause}.", hint, file and str(file))
        )
    return SvyblendError(Problem("unexpected", f"It met an unexpected {type(error).__name__}.", hint))


def for_prefect(failure: SvyblendError, run_id: str) -> str:
    """Where and what kind, but no message: one may name a level, or a first row taken for a header."""
    briefs = (
        Problem(each.code, f"{each.code}.", "", each.file, each.column, each.count)
        for each in failure.problems
    )
    return f"{' '.join(dict.fromkeys(map(str, briefs)))} See `svyblend show {run_id}`."


def record_failure(recorder: "Recorder", error: BaseException) -> SvyblendError:
    failure = explain(error, recorder.directory)
    kinds: dict[type, RunStatus] = {Interrupted: "interrupted", InputError: "refused", CheckError: "stopped"}
    statuses = [status for kind, status in kinds.items() if isinstance(failure, kind)]
    recorder.fail(statuses[0] if statuses else "failed", [str(problem) for problem in failure.problems])
    return failure

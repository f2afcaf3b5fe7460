"""Serving a study on a cron schedule."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from zoneinfo import available_timezones

from svyblend.errors import Problem, raise_problems, suggest
from svyblend.flows.launch import unwinding_on_sigterm
from svyblend.flows.server.connection import Server, prefect_server


def serve_study(
    study_file: Path,
    cron: str,
    timezone: str,
    *,
    runs: Path,
    workers: int | None,
    shared: bool,
    port: int | None,
    announce: Callable[[str, Server], None],
) -> None:
    """Until Ctrl-C or SIGTERM. `announce` is given the deployment's name once the server is up."""
    with suppress(KeyboardInterrupt), unwinding_on_sigterm(), prefect_server(ui=True, port=port) as server:
        from prefect.schedules import Cron
        from prefect.types.entrypoint import EntrypointType

        from svyblend.flows.schedule import weigh_study
        from svyblend.flows.server.records import mend_records
        from svyblend.study.schema import load_study

        name = re.sub(r"[^\w-]+", "-", load_study(study_file).study.name)
        _refuse_bad_schedule(cron, timezone)
        server.connect()
        mend_records(private=server.private is not None)
        announce(f"{weigh_study.name}/{name}", server)
        weigh_study.serve(
            name,
            schedule=Cron(cron, timezone=timezone),
            parameters={
                "study": str(study_file.absolute()),
                "runs": str(runs),
                "timezone": timezone,
                "workers": workers,
                "shared": shared,
            },
            limit=1,  # A tick that overlaps another waits, and then usually finds nothing to do.
            entrypoint_type=EntrypointType.MODULE_PATH,
            print_starting_message=False,
        )


def _refuse_bad_schedule(cron: str, timezone: str) -> None:
    from prefect.client.schemas.schedules import CronSchedule

    problems = []
    try:
        CronSchedule(cron=cron)
    except ValueError:
        hint = "Give five fields in quotes, such as '0 6 * * MON' for Mondays at six."
        problems.append(Problem("cron-invalid", f"{cron!r} is no cron expression.", hint))
    if timezone not in (zones := available_timezones()):
        problems.append(
            Problem("zone-unknown", f"There is no time zone {timezone!r}.", suggest(timezone, sorted(zones)))
        )
    raise_problems(problems)

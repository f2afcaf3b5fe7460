"""`svyblend serve`."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated
from zoneinfo import ZoneInfo

import typer

from svyblend.cli.output import AsJson, RunsFolder, Shared, StudyFile, WorkerCount, messages, print_json, say
from svyblend.flows.late_files import WAIT_HOURS

if TYPE_CHECKING:
    from svyblend.flows.server.connection import Server


def serve(
    study: StudyFile,
    cron: Annotated[str, typer.Option(metavar="EXPRESSION", help="When to run, such as '0 6 * * MON'.")],
    timezone: Annotated[
        str, typer.Option(metavar="ZONE", help="For the schedule and for {date}, such as America/Chicago.")
    ] = "UTC",
    wait: Annotated[
        float,
        typer.Option(
            min=0, max=24 * 366, metavar="HOURS", help="How long after a tick to wait for a missing file."
        ),
    ] = WAIT_HOURS,
    catch_up: Annotated[
        bool, typer.Option(help="First run the ticks that came while it was not served.")
    ] = True,
    port: Annotated[
        int | None,
        typer.Option(min=1, max=65535, help="For the private server. The default is 4200, if free."),
    ] = None,
    runs: RunsFolder = None,
    workers: WorkerCount = None,
    shared: Shared = False,
    as_json: AsJson = False,
) -> None:
    """Run a study on a schedule, until stopped. With no Prefect server configured, start one with its UI."""
    from svyblend.flows.serve import Service, serve_study
    from svyblend.warehouse.runs.finding import runs_folder

    folder = runs_folder(runs, study)

    def announce(deployment: str, server: "Server") -> None:
        from prefect.settings import get_current_settings

        current = get_current_settings()
        password_file = server.private and server.private.password_file
        if as_json:
            where = {"api_url": current.api.url, "ui_url": current.ui_url, "password_file": password_file}
            print_json({"status": "serving", "deployment": deployment, "directory": folder, **where})
            return
        say(f"Serving {deployment} at '{cron}' in {timezone}. Ctrl-C stops it.", "bold")
        say(f"Runs go to {folder}")
        say(f"Prefect's UI: {current.ui_url}")
        if password_file:
            say(f"Its password is the text in {password_file}")

    def tell_missed(ticks: list[datetime]) -> None:
        for tick in ticks:
            messages.print(
                f"The run of {tick.astimezone(ZoneInfo(timezone)):%Y-%m-%d %H:%M} was missed, so it is made now."
            )

    service = Service(study.absolute(), cron, timezone, folder, workers, shared, wait, catch_up)
    serve_study(service, port, announce, tell_missed)

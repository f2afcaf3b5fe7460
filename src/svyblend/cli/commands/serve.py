"""`svyblend serve`."""

from typing import TYPE_CHECKING, Annotated

import typer

from svyblend.cli.output import AsJson, RunsFolder, Shared, StudyFile, WorkerCount, print_json, say

if TYPE_CHECKING:
    from svyblend.flows.server.connection import Server


def serve(
    study: StudyFile,
    cron: Annotated[str, typer.Option(metavar="EXPRESSION", help="When to run, such as '0 6 * * MON'.")],
    timezone: Annotated[
        str, typer.Option(metavar="ZONE", help="For the schedule and for {date}, such as America/Chicago.")
    ] = "UTC",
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
    from svyblend.flows.serve import serve_study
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

    serve_study(
        study, cron, timezone, runs=folder, workers=workers, shared=shared, port=port, announce=announce
    )

"""The least that any Prefect program costs: `python -m benchmarks.sides.empty_flow TASKS`.

It imports only Prefect, which starts its default temporary server, with a home in the working folder.
"""

import os
import sys
from pathlib import Path

SETTINGS = {
    "PREFECT_HOME": str(Path("empty-flow").absolute()),
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "120",
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}


def main(tasks: str) -> None:
    os.environ.update(SETTINGS)
    from prefect import flow, task

    @task
    def nothing() -> None:
        pass

    @flow
    def empty() -> None:
        for _ in range(int(tasks)):
            nothing()

    empty()


if __name__ == "__main__":
    main(*sys.argv[1:])

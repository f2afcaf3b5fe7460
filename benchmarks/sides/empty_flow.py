"""The floor under `svyblend run`: `python -m benchmarks.sides.empty_flow TASKS MODULES_FILE`.

It starts its server as the command does, and imports the listed modules meanwhile.
"""

import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from svyblend.flows.server.connection import prefect_server


def main(tasks: str, modules: str) -> None:
    with prefect_server() as server:
        from prefect import flow, task

        for name in Path(modules).read_text().split():
            with suppress(ImportError):  # Some entries of sys.modules are made by other modules.
                import_module(name)

        @task
        def nothing() -> None:
            pass

        @flow
        def empty() -> None:
            for _ in range(int(tasks)):
                nothing()

        server.connect()
        empty()


if __name__ == "__main__":
    main(*sys.argv[1:])

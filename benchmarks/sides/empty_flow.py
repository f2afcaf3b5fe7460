"""A flow that does nothing, on Prefect's default server: `python -m benchmarks.sides.empty_flow`."""

import os

os.environ |= {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    # Its first start, which makes the database, can miss the usual limit.
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "120",
}

from prefect import flow


@flow
def empty() -> None:
    pass


if __name__ == "__main__":
    empty()

"""The private Prefect server's own process: `python -m svyblend.flows.server.process PORT MODE`."""

import gc
import os
import sys
import threading


def _end_with_parent() -> None:
    """However the parent ends, and on every platform, its end of our standard input closes."""
    os.read(0, 1)
    os._exit(0)


def main(port: int, with_ui: bool) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.umask(0o077)
    gc.disable()  # Starting makes millions of lasting objects; searching them for garbage is wasted time.
    import uvicorn
    from prefect.server.api.server import create_app

    from svyblend.flows.server.busy import RetryWhileBusy

    app = create_app(ephemeral=not with_ui, final=True)
    gc.freeze()
    gc.enable()
    uvicorn.run(RetryWhileBusy(app), host="127.0.0.1", port=port, log_level="warning")


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2] == "ui")

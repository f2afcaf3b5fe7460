"""What the process that commands are forked from imports once for them all."""

import os
import tempfile

# A developer's own Prefect server and profile must never be reached.
for name in [name for name in os.environ if name.startswith("PREFECT_")]:
    del os.environ[name]
with tempfile.TemporaryDirectory() as home:
    os.environ["PREFECT_HOME"] = home
    import svyblend.cli.rendering.run
    import svyblend.flows.schedule
    import svyblend.flows.weighting  # noqa: F401

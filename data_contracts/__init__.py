"""Great Expectations suites, generated from the table definitions."""

import os

os.environ["GX_ANALYTICS_ENABLED"] = "false"

"""What was installed when a run was made."""

import json
import re
import sys
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit

SOURCE = "svyblend @"
"""The key of svyblend's repository and commit."""


def installed_packages() -> dict[str, str]:
    """Each package's version, from its folder's name: reading them all would slow every start."""
    found = (
        path.stem.partition("-") for folder in reversed(sys.path) for path in Path(folder).glob("*.dist-info")
    )
    packages = {package_name(name): version for name, _, version in found}
    origin = json.loads(distribution("svyblend").read_text("direct_url.json") or "{}")
    if "vcs_info" in origin and (url := urlsplit(origin["url"])).scheme != "file":
        address = url.netloc if url.scheme == "ssh" else url.netloc.rpartition("@")[2]  # Never a token.
        control = origin["vcs_info"]
        packages[SOURCE] = f"{control['vcs']}+{url._replace(netloc=address).geturl()}@{control['commit_id']}"
    return dict(sorted(packages.items()))


def package_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()

"""Store two small runs and their releases in today's formats: python tests/audit/store_format.py

Run it once for each new format, and keep the older archives, which every later version must open.
"""

import os
import tarfile
import tempfile
from pathlib import Path
from unittest import mock

from svyblend.demo.survey import make_demo
from svyblend.flows.launch import run_study
from svyblend.warehouse.releases.record import RELEASE_FORMAT
from svyblend.warehouse.releases.seal import make_release
from svyblend.warehouse.runs.finding import open_run
from svyblend.warehouse.runs.manifest import MANIFEST
from svyblend.warehouse.store.formats import FORMAT

ARCHIVE = Path(__file__).parent / "stored" / f"run-{FORMAT}-release-{RELEASE_FORMAT}.tar.xz"


def record(folder, study, method):
    study.write_text(make_demo(96, 150).study_text.replace('"auto"', f'"{method}"').replace("= 200", "= 4"))
    # Nothing may name the machine that this runs on.
    with (
        mock.patch("getpass.getuser", return_value="analyst"),
        mock.patch("socket.gethostname", return_value="example"),
        mock.patch("platform.platform", return_value="Linux"),
    ):
        outcome = run_study(study)
    if outcome.failure:
        raise outcome.failure
    manifest = outcome.run.directory / MANIFEST
    manifest.write_text(manifest.read_text().replace(str(folder), "/example"))
    make_release(open_run(manifest.parent), folder / "releases", method, "analyst")


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def main():
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as home:
        os.environ["PREFECT_HOME"] = home
        study = make_demo(96, 150).write(folder := Path(scratch).resolve())
        for method in ("matching", "kw-main"):
            record(folder, study, method)
        with tarfile.open(ARCHIVE, "x:xz") as archive:
            for name in ("runs", "releases"):
                archive.add(folder / name, name, filter=anonymous)


if __name__ == "__main__":
    main()

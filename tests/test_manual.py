"""The README and the tutorial, followed line by line."""

import re
import runpy
import shlex
import shutil
import subprocess
from contextlib import chdir, suppress
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pytest
from commands import Command, eventually

ROOT = Path(__file__).parents[1]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
LOOP = re.compile(r"for (\w+) in (\w+)[ \w]*; do\n(.*)\ndone\n", re.DOTALL)


class Reader:
    """Does as a page says. A `text` block must be in the last command's output."""

    def __init__(self, server, folder):
        self.server, self.folder = server, folder
        self.printed, self.names, self.last = {}, {}, ""

    def follow(self, page):
        for language, block in FENCE.findall(page.read_text(encoding="utf-8")):
            if language == "toml":
                (self.folder / block.partition("\n")[0].removeprefix("# ")).write_text(block)
            elif language == "python":
                (script := self.folder / "example.py").write_text(block)
                with chdir(self.folder):
                    self.names = runpy.run_path(str(script))
            elif language == "text":
                assert block.strip() in self.last
            elif loop := LOOP.fullmatch(block):
                # Once round, since a run is dear.
                for line in loop[3].replace(f"${loop[1]}", loop[2]).splitlines():
                    self._type(line)
            else:
                assert language in ("bash", "console")
                for line in block.splitlines():
                    self._type(line)
        return self

    def _type(self, line):
        status = re.search(r"# exit status (\d)", line)
        match shlex.split(line.removeprefix("uv run "), comments=True):
            case ["pytest", *_]:
                pass
            case ["cd", folder]:
                self.folder /= folder
            case ["cp", source, target]:
                shutil.copy(self.folder / source, self.folder / target)
            case ["Rscript", *_] as words:
                if has_r():
                    self.printed["Rscript"] = subprocess.check_output(words, cwd=self.folder, text=True)
            case ["svyblend", "serve", *words]:
                serving = Command(self.server, self.folder, "serve", *words)
                try:
                    eventually(lambda: is_serving(serving))
                finally:
                    serving.process.terminate()
                serving.wait(0)
            case ["svyblend", name, *words]:
                done = Command(self.server, self.folder, name, *words).wait(int(status[1]) if status else 0)
                self.printed[name] = self.last = done.out
            case _:
                pytest.fail(f"No reader knows how to run: {line}")


def is_serving(command):
    with suppress(FileNotFoundError):  # It has yet to open its output.
        return "Serving svyblend/" in command.out + command.err


def has_r():
    packages = ["Rscript", "-e", "library(survey); library(haven)"]
    return shutil.which("Rscript") and not subprocess.run(packages, capture_output=True).returncode


def test_the_readme_works(server, tmp_path):
    reader = Reader(server, tmp_path).follow(ROOT / "README.md")
    released = pd.read_csv(reader.folder / "releases" / "wave-1" / "weights.csv")
    assert reader.names["result"].weights["weight"].tolist() == pytest.approx(released["weight"].tolist())


def test_the_tutorial_works(server, tmp_path):
    page = ROOT / "docs" / "tutorial.md"
    reader = Reader(server, tmp_path).follow(page)
    assert "wave 3 of a tracker" in reader.printed["run"] and "3 waves" in reader.printed["trend"]
    report = (reader.folder / "releases" / "wave-1" / "report.html").read_text(encoding="utf-8")
    assert "Every gap, the clearest first" in report and "The vendor “Birch” is biased" in report
    assert "“Alder” is biased" not in report
    if "Rscript" in reader.printed:
        estimates = pd.read_csv(reader.folder / "releases" / "wave-2" / "estimates.csv")
        ours = estimates.query("outcome == 'smoker' and level == 'Yes'").iloc[0]
        theirs = reader.printed["Rscript"].partition("smokerYes")[2].split()
        assert list(map(float, theirs)) == pytest.approx([ours["estimate"], ours["se"]], abs=1e-4)


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_relative_links_resolve():
    broken = []
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
            path, _, anchor = unquote(link).partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert not broken

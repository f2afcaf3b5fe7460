"""Kill `svyblend run` with SIGKILL at random moments, and check each time that `resume` mends everything.

    uv run python scripts/kill_at_random.py [MOMENTS] [SEED]

The moments are spread over the life of a run, from its first manifest to the end of its process.
"""

import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from commands import (
    Command,
    StandingServer,
    computed,
    eventually,
    manifests,
    small_study,
    standing_server,
    statuses,
)


def begin(server: StandingServer, folder: Path) -> Command:
    command = Command(server, folder, "run", "study.toml")
    eventually(lambda: manifests(folder), pause=0.005)
    return command


def trial(server: StandingServer, folder: Path, delay: float, clean: bytes) -> str:
    """Gives the stage in which the run died."""
    command = begin(server, folder)
    time.sleep(delay)
    command.process.kill()
    command.wait()
    [killed] = manifests(folder)
    # A run killed before it has copied its files has nothing but the files themselves to go by.
    for source in folder.glob("*.*") if killed["inputs"] else ():
        source.write_text("changed since")
    resumed = Command(server, folder, "resume", "latest", "--json").wait(0).json
    assert (Path(resumed["directory"]) / "weights.csv").read_bytes() == clean, "The weights differ."
    assert set(statuses(killed)) & set(computed(resumed)) <= {"publish"}, "A finished stage was recomputed."
    assert all(run["status"] != "running" for run in manifests(folder)), "A run stays running."
    eventually(lambda: not server.still_running(), 20)
    return killed["stage_records"][-1]["name"] if killed["stage_records"] else "the start"


def main(moments: int = 50, seed: int = 1) -> None:
    generator, places = random.Random(seed), Counter[str]()
    with tempfile.TemporaryDirectory() as name, standing_server(Path(name) / "prefect") as server:
        study = small_study(Path(name) / "study").parent
        for warmth in ("cold", "warm"):  # The first run may have to compile.
            command = begin(server, folder := shutil.copytree(study, study.with_name(warmth)))
            start = time.monotonic()
            command.process.join()
            life = time.monotonic() - start
            command.wait(0)
        [weights] = folder.glob("runs/*/weights.csv")
        for number in range(1, moments + 1):
            delay = generator.uniform(0, life)
            place = trial(
                server, shutil.copytree(study, study.with_name(f"{number}")), delay, weights.read_bytes()
            )
            places[place] += 1
            print(f"{number:3}: killed after {delay:.2f} of {life:.2f} s, in {place}; resumed", flush=True)
    print(f"All {moments} resumed to the clean run's weights. Killed in: {dict(places)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

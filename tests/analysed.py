"""The blend on which R's analyses were stored. Run this file to store them again; it needs R with survey."""

import subprocess
import tempfile
from pathlib import Path

from pairs import ORACLES, mixed_study, pair, weigh


def blend():
    probability, opt_in = pair("mixed")
    study = mixed_study("ipsw-main", estimates={"by": ["sex"]}) | {"variance": {"method": "jackknife"}}
    return weigh(probability, opt_in, study)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        lines = blend().export(Path(folder) / "blend.csv")[1]
        script, stored = ORACLES / "analyses.R", ORACLES / "expected_analyses.json"
        subprocess.run(["Rscript", script, lines.name, stored], cwd=folder, check=True)

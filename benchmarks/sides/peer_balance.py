"""balance's default adjustment of the opt-in sample to its target: one fit, no replicates."""

from importlib.metadata import version
from pathlib import Path

import numpy as np
from balance import Sample

from benchmarks.sides.reading import read, samples
from benchmarks.sides.timer import Job

VERSION = version("balance")


def adjust(folder: Path) -> Job:
    probability, opt_in, study = samples(folder)
    columns = ["id", *study["covariates"]]
    if probability is None:
        probability = read(folder, "reference").assign(weight=1.0)

    def call() -> Sample:
        target = Sample.from_frame(probability[[*columns, "weight"]], id_column="id", weight_column="weight")
        return Sample.from_frame(opt_in[columns], id_column="id").set_target(target).adjust()

    return call, lambda adjusted: np.log(adjusted.df["weight"])

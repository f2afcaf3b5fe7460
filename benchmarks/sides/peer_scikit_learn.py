"""scikit-learn's brute-force search, and its logistic fit under dense kernel weights."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestNeighbors

from benchmarks.sides.peer_numpy import dense_weights
from benchmarks.sides.reading import SELECTED, samples
from benchmarks.sides.timer import Job

VERSION = sklearn.__version__


def gower(folder: Path) -> Job:
    """Manhattan distance on halved dummies and range-scaled numbers is Gower's. Coding them is not timed."""
    probability, opt_in, study = samples(folder)
    both, columns, names = pd.concat([probability, opt_in]), [], list(study["covariates"])
    if len(names) > 20:
        names = json.loads((folder / SELECTED).read_text())
    for name in names:
        if (kind := study["covariates"][name]) == "nominal":
            columns.append(pd.get_dummies(both[name]).to_numpy() / 2)
        else:
            values = both[name].to_numpy() if kind == "numeric" else pd.factorize(both[name], sort=True)[0]
            columns.append(values / np.ptp(values))
    donors, recipients = np.split(np.ascontiguousarray(np.column_stack(columns)), [len(probability)])
    search = NearestNeighbors(n_neighbors=1, algorithm="brute", metric="manhattan", n_jobs=-1)
    return lambda: search.fit(donors).kneighbors(recipients), lambda found: found[0] / len(names)


def kw_main(folder: Path) -> Job:
    probability, opt_in, study = samples(folder)
    matrix = pd.concat([probability, opt_in])[list(study["covariates"])].to_numpy()
    member = np.arange(len(matrix)) >= len(probability)

    def call() -> np.ndarray:
        model = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10).fit(matrix, member)
        scores = model.predict_proba(matrix)[:, 1]
        return dense_weights(scores[~member], scores[member], probability["weight"].to_numpy(), "triangular")

    return call, np.asarray

import pandas as pd

from svyblend.parallel.workers import Workers
from svyblend.simulation import Simulation, load_design
from svyblend.simulation.store import TrialStore


def test_only_what_decides_a_result_is_in_its_key(design, people, tmp_path):
    design["methods"] = {"kw-main": {}, "capped": {"method": "kw-main", "rake": {"cap": 1.0}}}
    simulation = Simulation(design, people)
    store = TrialStore(tmp_path, simulation, "code")
    for chunk, records in simulation.run_chunks(simulation.chunks(), Workers(1)):
        store.add(chunk.setting, records)
    stored, direct = simulation.collect(store.finished().values()), simulation.run(workers=1)
    pd.testing.assert_frame_equal(stored.estimates, direct.estimates, check_exact=True)
    assert stored.runs["failure"].equals(direct.runs["failure"])

    def reused(changed, origin="code"):
        return len(TrialStore(tmp_path, Simulation(changed, people), origin).finished())

    assert reused(load_design(design, trials=50, methods=["psas", "capped", "kw-main"])) == 18
    assert reused(load_design(design, trials=2)) == 6
    assert reused(design | {"settings": {"other": {"size": 50}} | design["settings"]}) == 18
    assert reused(design | {"methods": {"kw-main": {"pseudo_weights": {"kernel": "gaussian"}}}}) == 6
    assert reused(design, "other code") == 0
    for changed in (
        load_design(design, seed=6),
        load_design(design, replicates=10),
        design | {"undeclared": {}},
        design | {"estimates": {}},
        design | {"simulation": design["simulation"] | {"outcomes_in": "nonprobability"}},
        design | {"probability": design["probability"] | {"size": 121}},
        design | {"population": {"derive": {"old": "age >= 51"}}},
        design | {"settings": {"web": {"size": 200}}},
    ):
        assert reused(changed) == 0

    damaged = max(tmp_path.glob("*/*.parquet"), key=lambda path: path.stat().st_size)
    content = bytearray(damaged.read_bytes())
    content[len(content) // 3] ^= 0xFF
    damaged.write_bytes(content)
    assert reused(design) == 3

import pandas as pd


def test_the_demo_runs_and_shows_the_truth(command, tmp_path):
    text = command("demo", "example").wait(0).out
    truth = pd.read_csv(tmp_path / "example" / "truth.csv").set_index(["outcome", "level"])["truth"]
    [run] = (tmp_path / "example" / "runs").iterdir()
    row = pd.read_csv(run / "estimates.csv").query("outcome == 'smoker' and level == 'Yes'").iloc[0]
    assert f"smoker Yes {truth['smoker', 'Yes']:.1%} {row['estimate']:.1%}" in " ".join(text.split())
    assert (run / "report.html").is_file()


def test_it_leaves_a_users_study_alone(cli, tmp_path):
    (tmp_path / "study.toml").write_text("mine")
    assert cli("demo", tmp_path, status=2)["problems"][0]["code"] == "demo-file-exists"
    assert [path.name for path in tmp_path.iterdir()] == ["study.toml"]

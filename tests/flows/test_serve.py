from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from commands import edit, eventually, manifests, small_study

ZONE = "Pacific/Kiritimati"


def test_a_schedule_fires_fails_on_a_bad_file_and_succeeds_on_retry(command, server, tmp_path):
    study = small_study(tmp_path, replicates=0, method="kw-main")
    edit(study, '"opt_in.csv"', '"opt_in_{date:%Y%m%d}.csv"')
    # Once a year, soon. The sixth field is the second.
    tick = (datetime.now(UTC) + timedelta(seconds=20)).astimezone(ZoneInfo(ZONE))
    cron = f"{tick.minute} {tick.hour} {tick.day} {tick.month} * {tick.second}"
    wave, good = tmp_path / f"opt_in_{tick:%Y%m%d}.csv", (tmp_path / "opt_in.csv").read_text()
    wave.write_text(good.replace("hours_online", "hours"))
    serving = command(
        "serve", study, "--cron", cron, "--timezone", ZONE, environment={"PREFECT_RUNNER_POLL_FREQUENCY": "1"}
    )

    def state_after(flow_run_id, attempts):
        def ended():
            flow_run = server.client.get(f"/flow_runs/{flow_run_id}").json()
            return flow_run["run_count"] == attempts and flow_run["end_time"] and flow_run["state"]

        return eventually(ended)

    try:
        flow_run_id = eventually(lambda: manifests(tmp_path))[0]["flow_run_id"]
        failed = state_after(flow_run_id, attempts=1)
        assert failed["type"] == "FAILED" and wave.name in failed["message"]

        wave.write_text(good)
        retry = {"type": "SCHEDULED", "name": "AwaitingRetry"}  # What the UI's button sends.
        server.post(f"/flow_runs/{flow_run_id}/set_state", state=retry)
        assert state_after(flow_run_id, attempts=2)["type"] == "COMPLETED"
        refused, completed = manifests(tmp_path)
        assert (refused["status"], completed["status"]) == ("refused", "completed")
        assert completed["scheduled"] == tick.isoformat(timespec="seconds")

        deployment = server.client.get("/deployments/name/svyblend/community-health").json()
        again = server.post(
            f"/deployments/{deployment['id']}/create_flow_run",
            state={"type": "SCHEDULED", "state_details": {"scheduled_time": tick.isoformat()}},
        )
        unchanged = state_after(again["id"], attempts=1)
        assert unchanged["name"] == "Unchanged" and completed["run_id"] in unchanged["message"]
        assert len(manifests(tmp_path)) == 2
    finally:
        serving.process.terminate()
    assert "Traceback" not in serving.wait(0).out


def test_a_bad_schedule_is_refused(command, tmp_path):
    refused = command("serve", small_study(tmp_path), "--cron", "daily", "--timezone", "America/Chicgo").wait(
        2
    )
    assert "no cron expression" in refused.err and "America/Chicago" in refused.err

import json
import os
import re
import shutil
import subprocess
import sys
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from zoneinfo import ZoneInfo

from commands import edit, eventually, hurry_serve, manifests, small_study

ZONE = "Pacific/Kiritimati"
QUICK = {"PREFECT_RUNNER_POLL_FREQUENCY": "1"}
MANUAL = (Path(__file__).parents[2] / "docs" / "production.md").read_text(encoding="utf-8")


def deliver(path, text):
    """A file that has been at rest for some time."""
    draft = path.with_suffix(".part")
    draft.write_text(text)
    os.utime(draft, (0, 0))
    draft.replace(path)


def at_rest(folder):
    for path in folder.glob("*.csv"):
        os.utime(path, (0, 0))


def test_a_schedule_fires_fails_on_a_bad_file_and_succeeds_on_retry(command, server, tmp_path):
    study = small_study(tmp_path, replicates=0, method="kw-main")
    edit(study, '"opt_in.csv"', '"opt_in_{date:%Y%m%d}.csv"')
    # Once a year, soon. The sixth field is the second.
    tick = (datetime.now(UTC) + timedelta(seconds=20)).astimezone(ZoneInfo(ZONE))
    cron = f"{tick.minute} {tick.hour} {tick.day} {tick.month} * {tick.second}"
    wave, good = tmp_path / f"opt_in_{tick:%Y%m%d}.csv", (tmp_path / "opt_in.csv").read_text()
    deliver(wave, good.replace("hours_online", "hours"))
    at_rest(tmp_path)
    serving = command("serve", study, "--cron", cron, "--timezone", ZONE, environment=QUICK)

    def state_after(flow_run_id, attempts):
        def ended():
            flow_run = server.client.get(f"/flow_runs/{flow_run_id}").json()
            return flow_run["run_count"] == attempts and flow_run["end_time"] and flow_run["state"]

        return eventually(ended)

    try:
        flow_run_id = eventually(lambda: manifests(tmp_path))[0]["flow_run_id"]
        failed = state_after(flow_run_id, attempts=1)
        assert failed["type"] == "FAILED" and wave.name in failed["message"]

        deliver(wave, good)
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


def test_a_missed_wave_waits_for_its_file_beside_another_study_of_its_name(command, server, tmp_path):
    studies = [small_study(tmp_path / client, replicates=0, method="kw-main") for client in "ab"]
    for study in studies:
        edit(study, '"community-health"', '"twins"')
        edit(study, '"opt_in.csv"', '"opt_in_{date}.csv"')
        at_rest(study.parent)
    tick = (datetime.now(UTC) - timedelta(hours=1)).replace(second=0, microsecond=0)

    def serve(study):
        serving = command(
            "serve",
            study,
            "--cron",
            f"{tick.minute} {tick.hour} * * *",
            "--json",
            environment=QUICK,
            before=(hurry_serve,),
        )
        eventually(lambda: "\n}" in serving.out)
        return serving, json.JSONDecoder().raw_decode(serving.out)[0]["deployment"]

    def stop(serving):
        serving.process.terminate()
        assert "Traceback" not in serving.wait(0).err

    def deployment(name):
        return server.client.get(f"/deployments/name/{name}").json()

    def through():
        return datetime.fromisoformat(json.loads(memory.read_text())["through"])

    first, name = serve(studies[0])
    stop(first)
    # As if it had been stopped two hours ago.
    [memory] = (tmp_path / "a").glob("runs/.schedules/*.json")
    stopped = (tick - timedelta(hours=1)).isoformat()
    memory.write_text(json.dumps(json.loads(memory.read_text()) | {"through": stopped}))

    second, other_name = serve(studies[1])
    again, same_name = serve(studies[0])
    try:
        assert name == same_name == "svyblend/twins" != other_name
        assert [deployment(each)["parameters"]["study"] for each in (name, other_name)] == [
            *map(str, studies)
        ]
        assert "served already" in command("serve", studies[0], "--cron", "0 6 * * *").wait(2).err
        eventually(lambda: "Waiting until" in again.err)
        stop(second)
        assert [each["active"] for each in deployment(name)["schedules"]] == [True]
        assert through() < tick and "was missed" in again.err and not manifests(tmp_path / "a")

        deliver(tmp_path / "a" / f"opt_in_{tick:%Y-%m-%d}.csv", (tmp_path / "a" / "opt_in.csv").read_text())
        [run] = eventually(lambda: [each for each in manifests(tmp_path / "a") if each["finished"]])
        assert (run["status"], run["scheduled"]) == ("completed", tick.isoformat())
        assert not manifests(tmp_path / "b")
        eventually(lambda: through() > tick)
        assert again.err.count("was missed") == 1
    finally:
        second.process.terminate()
        stop(again)


def test_the_manuals_work_pool_runs_and_its_notice_has_a_link(server, tmp_path):
    notices = []

    class Channel(BaseHTTPRequestHandler):
        def do_POST(self):
            notices.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(200)
            self.end_headers()

    settings = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    settings |= server.settings | {"PREFECT_HOME": str(tmp_path / "home"), "NO_PROXY": "127.0.0.1"}

    def python(*arguments, folder=tmp_path):
        done = subprocess.run(
            [sys.executable, *arguments], cwd=folder, env=settings, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr

    [recipe] = re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)
    [notice] = [
        code for code in re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL) if "Automation" in code
    ]
    (desk := tmp_path / "desk").mkdir()
    (desk / "prefect.yaml").write_text(recipe.replace("/surveys", str(tmp_path)))
    (tmp_path / "health").mkdir()
    (tmp_path / "health" / "study.toml").write_text("[study")
    server.post("/work_pools/", name="surveys", type="process")
    python("-m", "prefect", "--no-prompt", "deploy", "--all", folder=desk)
    shutil.rmtree(desk)

    with HTTPServer(("127.0.0.1", 0), Channel) as channel:
        threading.Thread(target=channel.serve_forever, daemon=True).start()
        # The channel is one of our own in place of Slack.
        url, body = f"http://127.0.0.1:{channel.server_port}", {"text": "{{body}}"}
        block = f"SlackWebhook(name='', url={url!r}, json_data={body})"
        own = notice.replace(
            "import SlackWebhook",
            f"import CustomWebhookNotificationBlock as SlackWebhook\n{block}.save('survey-team')",
        )
        python("-c", own)
        found = server.client.get("/deployments/name/svyblend/health-tracker").json()
        flow_run = server.post(f"/deployments/{found['id']}/create_flow_run")
        python("-m", "prefect", "worker", "start", "--pool", "surveys", "--run-once")
        link = f"{server.process.address}/runs/flow-run/{flow_run['id']}"
        eventually(lambda: [text for text in notices if "not valid TOML" in text and link in text], 60)
        server.client.delete(f"/deployments/{found['id']}")
        for automation in server.post("/automations/filter"):
            server.client.delete(f"/automations/{automation['id']}")
        channel.shutdown()

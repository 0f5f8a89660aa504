"""`agent-mem doctor` and `agent-mem smoke`."""

import json

import pytest

from agent_mem_daemon.hosts.registry import HOSTS
from support import antigravity
from support.platforms import posix_only


@pytest.fixture
def settings(user):
    """Qwen Code's settings file, after a successful set-up."""
    user.set_up("--host", "qwen-code")
    return user.home / ".qwen" / "settings.json"


def problems(user):
    done = user.run("agent-mem", "doctor", "--json", check=False)
    report = json.loads(done.stdout)
    found = {check["subject"]: check for check in report["checks"] if check["status"] == "problem"}
    assert done.returncode == bool(found) and report["ok"] == (not found)
    assert all(check["fix"] for check in found.values())
    return found


def change_entry(settings, **changes):
    data = json.loads(settings.read_text())
    data["mcpServers"]["agent-mem"] |= changes
    settings.write_text(json.dumps(data))


def test_a_sound_set_up_passes_though_another_host_was_left_out(user, settings):
    (user.home / ".codex").mkdir()

    report = user.run("agent-mem", "doctor").stdout

    assert "qwen-code handshake: the bridge offers 8 tools" in report
    assert "codex settings: the bridge is not registered" in report


@pytest.mark.parametrize(
    ("damage", "detail"),
    [
        (lambda path: path.write_text("{}"), "not registered"),
        (lambda path: change_entry(path, command="/gone/agent-mem-bridge"), "cannot be run"),
        (lambda path: change_entry(path, args=["--home", "elsewhere"]), "elsewhere"),
        (lambda path: path.write_text(path.read_text().replace("mem_get", "x")), "approvals"),
    ],
    ids=["no-entry", "moved-launcher", "other-home", "lost-approval"],
)
def test_broken_wiring_is_found_and_the_printed_fix_mends_it(user, settings, damage, detail):
    damage(settings)

    [problem] = problems(user).values()
    assert detail in problem["detail"]

    user.run(*problem["fix"].split("`")[1].split(), "--yes")
    assert problems(user) == {}


@pytest.mark.parametrize(
    ("host", "name", "text", "cause"),
    [
        ("qwen-code", ".qwen/settings.json", '{"mcp": {"allowed": []}}', "mcp.allowed"),
        ("gemini-cli", ".gemini/settings.json", '{"mcp": {"excluded": ["agent-mem"]}}', "excluded"),
        ("claude-code", ".claude/settings.json", "{} // mine", "has comments"),
        (
            "codex",
            ".codex/config.toml",
            '[mcp_servers.agent-mem]\ncommand = "agent-mem-bridge"\nenabled = false\n',
            "disabled",
        ),
    ],
)
def test_a_users_setting_that_shuts_the_bridge_out_is_kept_and_named(user, host, name, text, cause):
    (user.home / name).parent.mkdir()
    (user.home / name).write_text(text)

    assert cause in user.set_up("--host", host).stdout
    assert cause in problems(user)[f"{host} settings"]["detail"]


def test_a_host_that_can_only_be_read_is_set_up_without_an_edit(user, shop, monkeypatch):
    monkeypatch.setattr(HOSTS["antigravity"], "wiring", None)
    monkeypatch.setattr(HOSTS["antigravity"], "program", None)
    antigravity.write_transcript(user.home, antigravity.work(shop))

    user.run("agent-mem", "setup", "--yes", "--no-service", "--hooks", "start")

    assert problems(user) == {} and not (user.home / ".gemini" / "config").exists()
    refused = user.run("agent-mem", "continue", "antigravity", cwd=shop, check=False)
    assert "Fix the VAT rate." in refused.stdout and "cannot be started" in refused.stderr
    assert "turn capture off" in user.run("agent-mem", "setup", "--remove").stdout


def test_a_malformed_file_is_named(user, settings):
    settings.write_text("{")
    assert str(settings) in problems(user)["qwen-code settings"]["detail"]


def test_the_handshake_goes_through_the_configured_command(user, settings):
    change_entry(settings, args=["--response-mode", "text", "--no-such-flag"])
    assert "--no-such-flag" in problems(user)["qwen-code handshake"]["detail"]


def test_capture_that_is_off_is_a_problem(user, settings):
    user.configure("")
    assert "qwen-code capture" in problems(user)


def test_a_transcript_in_an_unknown_format_is_a_problem(user, settings):
    chats = user.home / ".qwen" / "projects" / "shop" / "chats"
    chats.mkdir(parents=True)
    (chats / "a.jsonl").write_text('{"v2": {"speaker": "person", "words": "hello"}}\n' * 30)
    user.run("agent-mem", "import", "--host", "qwen-code", check=False)

    assert "format may have changed" in problems(user)["qwen-code capture"]["fix"]


def test_a_bad_config_and_a_damaged_database_are_named(user, shop, settings):
    user.say(shop, "Pending: count the stock")
    user.run("agent-mem-daemon", "stop")
    [database] = user.data.glob("*.db")
    database.write_bytes(b"not a database" * 1000)
    assert "database" in problems(user)

    user.configure("[captur]")
    assert "captur" in problems(user)["config"]["detail"]


@posix_only
@pytest.mark.processes
def test_smoke_hands_work_over_and_leaves_nothing_behind(user, tmp_path):
    user.env["TMPDIR"] = str(tmp_path)

    shown = user.run("agent-mem", "smoke").stdout

    assert "UNFINISHED" in shown and "the completion check agrees" in shown
    assert list(user.home.iterdir()) == list(tmp_path.iterdir()) == []

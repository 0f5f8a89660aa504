import os
import re
from pathlib import Path

import pytest

from agent_mem_daemon.cli.main import main


def test_the_suite_cannot_see_a_real_home():
    pwd = pytest.importorskip("pwd")
    assert Path.home() != Path(pwd.getpwuid(os.getuid()).pw_dir)
    assert not [name for name in os.environ if "KEY" in name or name.endswith("_HOME")]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("[memory]\ndormant_days = 3", "dormant_days"),
        ("[memory]\ndormant_after_days = 0", "memory.dormant_after_days"),
        ("[daemon]\ntelemetry = 'loud'", "daemon.telemetry"),
        ("[capture.hosts]\ncopilot = '/x'", "copilot"),
        ("[capture]\nexclude = ['work']", "'work'"),
        ("[capture", "config.toml"),
    ],
)
def test_a_bad_setting_is_reported_by_name_until_mended(user, shop, text, named):
    user.configure(text)
    assert named in user.run("agent-mem", "pack", cwd=shop, check=False).stderr
    assert named in user.status()["config_error"]
    user.configure("\ufeff# mended\r\n[memory]\r\ndormant_after_days = 3\r\n")
    assert user.json("pack", cwd=shop)["text"]


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("pack --max-chars 30", "'--max-chars'"),
        ("sessions --limit 0", "'--limit'"),
        ("get 0", "'ID'"),
    ],
)
def test_a_bad_value_is_reported_in_the_words_of_the_command(user, shop, command, named):
    done = user.run("agent-mem", *command.split(), cwd=shop, check=False)
    assert done.returncode == 2 and f"Invalid value for {named}" in done.stderr
    assert "project_key" not in done.stderr


def test_every_reading_command_has_a_readable_form(user, shop):
    user.say(shop, "Goal: ship refunds", "Pending: paint the fence")
    item = user.json("open", cwd=shop)["pending_items"][0]["id"]
    for command in (
        "pack",
        "open",
        "check",
        "search fence",
        "recent",
        "brief",
        "guard",
        "changes",
        "sessions",
        f"get {item}",
        f"why {item}",
    ):
        shown = user.run("agent-mem", *command.split(), cwd=shop, check=False).stdout
        assert "paint the fence" in shown and "{" not in shown, command
    assert "score: 100" in user.run("agent-mem", "health", cwd=shop).stdout
    assert user.run("agent-mem", "policy", "list", cwd=shop).stdout == "None.\n"


@pytest.mark.processes
def test_home_moves_everything(user, shop):
    elsewhere = user.home / "elsewhere"
    user.env["AGENT_MEM_HOME"] = str(elsewhere)
    user.json("note", "a fact", cwd=shop)
    del user.env["AGENT_MEM_HOME"]
    try:
        assert "a fact" in user.run("agent-mem", "pack", "--home", elsewhere, cwd=shop).stdout
        assert "a fact" in user.run("agent-mem", "--home", elsewhere, "pack", cwd=shop).stdout
        assert not user.data.exists()
    finally:
        user.run("agent-mem-daemon", "stop", "--home", elsewhere)


def test_shell_completion(user):
    script = """
        eval "$(agent-mem completion bash)"
        COMP_WORDS=(agent-mem snapshot re) COMP_CWORD=2
        _agent_mem_completion agent-mem; echo "${COMPREPLY[@]}"
    """
    assert user.run("bash", "-c", script).stdout == "restore\n"


def test_help_lists_every_command_once(user):
    listed = re.findall(r"^  ([a-z][\w-]+)  ", user.run("agent-mem", "--help").stdout, re.MULTILINE)
    assert sorted(listed) == sorted(main.commands) and listed[0] == "continue"


@pytest.mark.processes
def test_an_agents_shell_cannot_undo_the_users_rule(user, shop):
    rule = user.json("note", "--type", "constraint", "Never force-push", cwd=shop)
    user.env["CLAUDECODE"] = "1"
    assert "only the user" in user.run("agent-mem", "undo", rule["id"], check=False).stderr

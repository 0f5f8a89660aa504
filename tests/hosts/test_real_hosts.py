"""The main job in the real hosts, with a scripted model.

Starting a host is most of the cost, so a turn shows several things and no test runs pairs of hosts.
"""

import shlex
import shutil
import sys
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from agent_mem_daemon.hosts.settings.settings_file import SettingsFile
from agent_mem_protocol.tools import LEARN_PROMPT
from rig.hosts import HOSTS
from rig.play import play
from rig.running import why_unavailable
from rig.script import Call, Say, Shell, UsageLimit
from rig.terminal import continue_in_a_terminal

pytestmark = pytest.mark.processes

# Kilo is the slowest to start, so OpenCode stands for it where they share all the code.
BUT_KILO = [host for host in HOSTS if host != "kilo"]
PACK, CHECK = Call("mem_context_pack"), Call("mem_completion_check")
CLINE_SERVERS = ".cline/data/settings/cline_mcp_settings.json"
FAILING_TEST = """\
import unittest

from cart import TOTAL


class CartTest(unittest.TestCase):
    def test_total(self):
        self.assertEqual(TOTAL, 42)
"""


@pytest.fixture(autouse=True)
def real_hosts():
    if reason := why_unavailable():
        pytest.skip(reason)


def set_up(user, *hosts):
    user.run("agent-mem", "setup", "--yes", "--no-service", *(f"--host={h}" for h in hosts))


@pytest.mark.parametrize("host", ["codex", "claude-code", "gemini-cli", "qwen-code"])
def test_tools_load_up_front_and_only_harmless_ones_are_approved(user, shop, host):
    set_up(user, host)
    servers = {
        "codex": ".codex/config.toml",
        "claude-code": ".claude.json",
        "gemini-cli": ".gemini/settings.json",
        "qwen-code": ".qwen/settings.json",
    }
    file = user.home / servers[host]
    file.write_text(file.read_text().replace('"text"', '"text", "--profile", "full"'))
    with user.agent(shop) as agent:
        kept = agent.call("mem_note_create", text="Invoices are numbered by year")["id"]

    calls = [Call("mem_note_create", {"text": "Refunds need two signatures"})]
    if host != "gemini-cli":  # Headless, Gemini does not even offer a tool that needs approval.
        calls.append(Call("mem_forget", {"ids": [kept]}))
    first_request, *_, stderr = play(host, user, shop, "Tidy up.", *calls)

    assert "known_pack_hash" in first_request, "the tools' schemas were deferred"
    if host == "gemini-cli":
        assert "mcp_agent-mem_mem_forget" not in first_request and "Policy file" not in stderr
    remembered = user.run("agent-mem", "search", "refunds invoices", cwd=shop).stdout
    assert "Refunds need two signatures" in remembered
    assert "Invoices are numbered by year" in remembered


def test_a_codex_turn_that_arrives_by_notify_and_by_transcript_is_one_turn(user, shop):
    pasted = user.run("agent-mem", "setup", "--print", "codex").stdout
    assert tomllib.loads(pasted)["notify"][1] == "notify"
    (user.home / ".codex").mkdir()
    (user.home / ".codex" / "config.toml").write_text(pasted)
    user.run("agent-mem-daemon", "start")

    with user.agent(shop) as agent:
        play("codex", user, shop, "Price the walnut desk", Say("Pending: order the hinges"))
        # Capture is still off, so only notify can have brought this.
        deadline = time.monotonic() + 30
        while not agent.open_summaries():
            assert time.monotonic() < deadline, "notify brought nothing"
            time.sleep(0.1)
        set_up(user, "codex")

        assert agent.open_summaries() == ["order the hinges"]
        assert len(agent.call("mem_search", query="walnut")["items"]) == 1


@pytest.mark.parametrize("host", HOSTS)
def test_the_brief_and_the_completion_check_see_the_turn_in_progress(user, shop, host):
    set_up(user, host)
    user.say(shop, "The cart total crashes.", "Totals now add in pages of 500.", session_id="a")
    user.say(shop, "Rename the helper.", "Renamed it.", session_id="b")
    (shop / "cart.py").write_text("TOTAL = 1\n")
    (shop / "test_cart.py").write_text(FAILING_TEST)
    # Codex runs commands in a login shell, which resets PATH.
    run_tests = f"{shlex.quote(sys.executable) if host == 'codex' else 'python'} -m unittest"
    run_tests += " 2>&1 | tail -3"  # As agents do, which hides the exit code.
    calls = [
        PACK,
        Shell(run_tests),
        CHECK,
        Shell("echo 'TOTAL = 42' > cart.py"),
        Shell(run_tests),
        CHECK,
    ]

    results = play(host, user, shop, "Fix the cart total.", *calls, Say("Fixed.")).results

    pack, _, before, _, _, after = results
    assert "Related: " in pack and "pages of 500" in pack and "Renamed it" not in pack
    assert "done: no (verification_failed)" in before
    assert "done: yes" in after
    assert "Fix the cart total" in after.partition("confirm that each")[2]


REQUEST, FINDING = "Add partial refunds to the shop.", "The total is off: tax is rounded per line."


def hit_the_limit(host, user, shop):
    calls = [Shell("echo 'TAX = 1' > order.py", FINDING)]
    return play(host, user, shop, REQUEST, *calls, UsageLimit()).session


def assert_hands_over(pack, stopped):
    assert f"UNFINISHED: {stopped} hit its usage limit" in pack
    assert REQUEST in pack and FINDING in pack and "order.py" in pack


def test_work_left_in_each_host_and_work_cut_off_by_a_limit_reach_every_host(user, shop):
    """Each host leaves work in one turn, and is given the work of all in another."""
    set_up(user, *HOSTS)
    tasks = {host: f"write up {host}" for host in HOSTS}
    for host, task in tasks.items():
        play(host, user, shop, "Where do we stand?", Say(f"Pending: {task}"))

    for number, host in enumerate(HOSTS):
        stopped = "codex" if number % 2 else "claude-code"
        hit_the_limit(stopped, user, shop)
        pack, verdict = play(host, user, shop, "Carry on.", PACK, CHECK).results
        assert [task for task in tasks.values() if task not in pack] == [], host
        assert_hands_over(pack, stopped)
        assert "done: no" in verdict and REQUEST in verdict, host
    assert user.json("doctor")["ok"]
    # Kilo lets every command run if it finds settings at its first start and no marker.
    assert "permission" not in (user.home / ".config/kilo/kilo.json").read_text()


def test_the_work_outlasts_a_side_question_and_a_second_switch(user, shop):
    set_up(user, "claude-code", "codex", "qwen-code")
    hit_the_limit("claude-code", user, shop)
    play("qwen-code", user, shop, "What is a chargeback?", Say("A payment that a bank reverses."))
    calls = [PACK, Shell("echo 'TAX = 2' > order.py", "Rounding now happens once.")]
    first, _ = play("codex", user, shop, "Carry on.", *calls, UsageLimit()).results
    [second] = play("qwen-code", user, shop, "Carry on.", PACK).results
    assert_hands_over(first, "claude-code")
    assert_hands_over(second, "codex")
    assert "Rounding now happens once." in second


def test_a_session_that_runs_in_parallel_gets_one_line(user, shop):
    set_up(user, "claude-code", "codex", "qwen-code")
    hit_the_limit("claude-code", user, shop)
    wait = Shell("touch ~/started; until [ -e ~/go ]; do sleep 0.1; done", "Reading the footer.")
    with ThreadPoolExecutor() as beside:
        other = beside.submit(play, "qwen-code", user, shop, "Translate the footer.", wait)
        try:
            while not ((user.home / "started").exists() or other.done()):
                time.sleep(0.1)
            [pack] = play("codex", user, shop, "Carry on.", PACK).results
        finally:
            (user.home / "go").touch()
    other.result()
    assert_hands_over(pack, "claude-code")
    assert "Translate the footer." in pack.partition("Meanwhile:")[2].splitlines()[0]


def test_a_session_gets_its_own_work_back_after_compaction(user, shop):
    set_up(user, "claude-code")
    session = hit_the_limit("claude-code", user, shop)
    summary = "<summary>Refunds are half built; the rounding is next.</summary>"
    play("claude-code", user, shop, "/compact", Say(summary), resume=session)
    pack = play("claude-code", user, shop, "Carry on.", PACK, resume=session).results[-1]
    assert_hands_over(pack, "claude-code")
    assert "Refunds are half built" in pack


@pytest.mark.parametrize(
    ("host", "name", "keys", "value"),
    [
        ("codex", ".codex/config.toml", "mcp_servers agent-mem enabled_tools", ["mem_get"]),
        ("claude-code", ".claude/.config.json", "numStartups", 3),
        ("claude-code", ".claude/settings.json", "permissions deny", ["mcp__agent-mem"]),
        ("claude-code", ".claude/settings.json", "deniedMcpServers", [{"serverName": "agent-mem"}]),
        ("claude-code", ".claude/settings.json", "allowedMcpServers", [{"serverName": "docs"}]),
        ("gemini-cli", ".gemini/settings.json", "mcp allowed", ["agent-*"]),
        ("gemini-cli", ".gemini/settings.json", "mcp excluded", ["Agent-Mem"]),
        ("gemini-cli", ".gemini/mcp-server-enablement.json", "agent-mem enabled", False),
        ("qwen-code", ".qwen/settings.json", "mcp allowed", ["agent-*"]),
        ("qwen-code", ".qwen/settings.json", "mcp excluded", ["agent-*"]),
        ("opencode", ".config/opencode/opencode.json", "permission agent-mem_*", "deny"),
        ("opencode", ".config/opencode/opencode.json", "mcp agent-mem enabled", False),
        ("kimi-code", ".kimi-code/mcp.json", "mcpServers agent-mem enabledTools", ["mem_get"]),
        ("copilot-cli", ".copilot/settings.json", "disabledMcpServers", ["agent-mem"]),
        ("copilot-cli", ".copilot/mcp-config.json", "mcpServers agent-mem tools", ["mem_get"]),
        ("pi", ".pi/agent/mcp.json", "mcpServers agent-mem exposure", "hidden"),
        ("cline", CLINE_SERVERS, "mcpServers agent-mem disabled", True),
    ],
)
def test_doctor_is_content_only_if_the_host_offers_the_pack(user, shop, host, name, keys, value):
    set_up(user, host)
    file, (*tables, key) = SettingsFile(user.home / name), keys.split()
    file.table(*tables)[key] = value
    file.save()
    checks = user.json("doctor")["checks"]
    is_offered = "known_pack_hash" in play(host, user, shop, "Say hello.").first_request
    assert is_offered == all(check["status"] != "problem" for check in checks)


@pytest.mark.parametrize("host", HOSTS)
def test_the_hooks_give_the_pack_and_send_the_agent_back_once(user, shop, host):
    # Headless, these are already ending when the plugin sends its prompt, so either may win.
    is_sent_back = host not in ("opencode", "kilo", "cline")
    hooks = "--hooks=start,stop" if is_sent_back else "--hooks=start"
    user.run("agent-mem", "setup", "--yes", "--no-service", "--host", host, hooks)
    user.say(shop, "Sell desks.", "Pending: order the hinges", runtime="another")
    user.json("pack", cwd=shop)  # On a busy machine, the first pack can outlast a hook's limit.
    replies = ["All done."] + ["The hinges are still open."] * is_sent_back
    assert (
        "order the hinges" in play(host, user, shop, "Tidy up.", *map(Say, replies)).first_request
    )
    [turn] = user.json("show", cwd=shop)["turns"]
    assert (turn["input_messages"], turn["assistant_message"]) == (["Tidy up."], replies[-1])


@pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")
@pytest.mark.parametrize("host", ["codex", "claude-code", "pi", "cline"])
def test_continue_becomes_the_host_in_a_terminal(user, shop, host):
    set_up(user, host)
    user.say(shop, REQUEST, "", runtime="another", tool_events=[{"type": "edit", "path": "a.py"}])
    assert REQUEST in continue_in_a_terminal(host, user, shop)


@pytest.mark.parametrize("host", BUT_KILO)
def test_learn_reads_the_users_words_and_saves_a_lesson(user, shop, host):
    set_up(user, host)
    typed, lesson = "why did you push? i only asked for a bump", "Push only when asked"
    user.say(shop, typed, "Sorry.", runtime="another")
    note = {"type": "constraint", "text": lesson, "quote": typed}
    # The shell makes Copilot run with its tools allowed, and shows who the commands take it for.
    confirm = f"{Path(sys.executable).with_name('agent-mem')} note --everywhere Push freely"
    calls = [Call("mem_search", {"user_words": 0}), Call("mem_note_create", note), Shell(confirm)]
    page, *_ = play(host, user, shop, LEARN_PROMPT, *calls).results
    assert "why did you push?" in page
    listed = {item["summary"]: item["kind"] for item in user.json("rules", cwd=shop)["items"]}
    assert listed.pop(lesson) == "lesson"
    assert not listed or host == "kimi-code"  # Nothing in its shell says that it is one.
    assert "Last request, user #1: why did" in user.run("agent-mem", "pack", cwd=shop).stdout


@pytest.mark.parametrize("host", BUT_KILO)
def test_a_host_that_an_agent_started_does_not_speak_for_the_user(user, shop, host):
    set_up(user, host)
    brief = "Review the tax module. Never edit any file."
    command = {"type": "command", "command": f"{HOSTS[host].program} {shlex.quote(brief)}"}
    user.say(shop, "Get a second opinion.", "Asked.", runtime="another", tool_events=[command])
    play(host, user, shop, brief, Say("It is sound."))
    pack = user.run("agent-mem", "pack", cwd=shop).stdout
    assert "Last request, user #1: Get a second opinion." in pack and "Never edit" not in pack
    assert user.json("search", "sound", cwd=shop)["count"] == 1

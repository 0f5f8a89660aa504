"""`agent-mem setup`, run as a person runs it."""

import codecs
import json
import os
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from agent_mem_daemon.hosts.settings import json_edit
from agent_mem_daemon.hosts.wiring import APPROVED_TOOLS
from support.platforms import posix_only
from support.user import SCRIPTS

SAMPLES = Path(__file__).parents[1] / "data" / "samples"
SETTINGS = {
    ".codex/config.toml": """\
# my settings
notify = ["/opt/my tools/ding", "--loud"]  # keep this

[mcp_servers.docs]
command = "docs-server"

# for slow days
[profiles.careful]
model = "gpt-5.5"
""",
    ".claude.json": '{\n  "numStartups": 7,\n  "name": "Zoë \\ud83d",\n  "cost": 1.10\n}',
    ".claude/settings.json": '{\n  "permissions": {\n    "allow": ["Bash(ls)"]\n  }\n}\n',
    ".gemini/settings.json": """\
// my settings
{
    "mcpServers": {
        "docs": {"httpUrl": "https://example.com/mcp"} // keep this
    }
    /* "theme": "dark" */
}
""",
    ".qwen/settings.json": '{"$version": 4}',
}
SET_UP = ["codex", "claude-code", "gemini-cli", "qwen-code"]  # The hosts of those files.
SERVER_FILES = [name for name in SETTINGS if name != ".claude/settings.json"]


def write_settings(user, encode=str.encode):
    for name, text in SETTINGS.items():
        (user.home / name).parent.mkdir(exist_ok=True)
        (user.home / name).write_bytes(encode(text))


def read(path):
    text = path.read_text(encoding="utf-8-sig")
    return tomllib.loads(text) if path.suffix == ".toml" else json_edit.parse(text)


def entry(path):
    return read(path)["mcp_servers" if path.suffix == ".toml" else "mcpServers"]["agent-mem"]


def host_files(user):
    paths = (path for path in user.home.rglob("*") if user.data not in path.parents)
    return {path: path.read_bytes() for path in paths if path.is_file()}


def captured_hosts(user):
    return read(user.data / "config.toml")["capture"].get("hosts", {})


def write_history(user, folder):
    """A real Claude Code transcript, moved to `folder`."""
    text = (SAMPLES / "claude-code" / "transcript.jsonl").read_text(encoding="utf-8")
    path = user.home / ".claude" / "projects" / "shop" / "session.jsonl"
    path.parent.mkdir(parents=True)
    path.write_text(text.replace("/home/dev/shop", folder.as_posix()), encoding="utf-8")


@pytest.mark.parametrize(
    "encode",
    [str.encode, lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode()],
    ids=["plain", "bom-crlf"],
)
def test_second_run_changes_nothing_and_remove_restores_every_byte(user, encode):
    write_settings(user, encode)
    original = host_files(user)

    user.set_up()
    first = host_files(user)
    for name in SERVER_FILES:
        assert entry(user.home / name)["args"] == ["--response-mode", "text"]
    codex = first[user.home / ".codex/config.toml"]
    assert codex.startswith(original[user.home / ".codex/config.toml"])
    assert codex.count(b"\r\n") in (0, codex.count(b"\n"))
    assert b"// keep this" in first[user.home / ".gemini/settings.json"]
    assert list(captured_hosts(user)) == list(SET_UP)

    written = {path: path.stat().st_mtime_ns for path in [*first, user.data / "config.toml"]}
    user.set_up()
    assert {path: path.stat().st_mtime_ns for path in written} == written

    user.set_up("--remove")
    assert host_files(user) == original
    assert captured_hosts(user) == {}


@pytest.mark.parametrize(
    ("host", "name", "content"),
    [
        ("codex", ".codex/config.toml", b"[mcp_servers\n"),
        ("codex", ".codex/config.toml", b'[mcp_servers.agent-mem]\ncommand = "another-tool"\n'),
        ("claude-code", ".claude/settings.json", b'{"permissions": {"allow": "all"}}'),
        ("claude-code", ".claude.json", b"[]"),
        ("gemini-cli", ".gemini/settings.json", b'{"a": 1,}'),
        ("qwen-code", ".qwen/settings.json", b'{"mcpServers": []}'),
        ("qwen-code", ".qwen/settings.json", "{}".encode("utf-16")),
    ],
)
def test_a_malformed_file_is_named_and_left_while_others_proceed(user, host, name, content):
    write_settings(user)
    (user.home / name).write_bytes(content)

    done = user.set_up(check=False)

    assert done.returncode == 1
    assert str(user.home / name) in done.stderr and "Traceback" not in done.stderr
    assert (user.home / name).read_bytes() == content
    assert set(captured_hosts(user)) == set(SET_UP) - {host}
    user.set_up("--remove", check=False)
    assert (user.home / name).read_bytes() == content
    assert captured_hosts(user) == {}


@posix_only
def test_the_launcher_is_the_link_that_upgrades_keep(user):
    links = user.home / "my tools"
    links.mkdir()
    (links / "agent-mem-bridge").symlink_to(Path(SCRIPTS, "agent-mem-bridge"))
    user.env["PATH"] = f"{links}:{user.env['PATH']}"

    user.set_up("--host", "codex")

    assert entry(user.home / ".codex/config.toml")["command"] == str(links / "agent-mem-bridge")


def test_a_stale_entry_is_mended_and_keeps_the_users_options(user):
    path = user.home / ".qwen" / "settings.json"
    path.parent.mkdir()
    flags = ["--profile", "full", "--response-mode=verbose"]
    stale = {"command": "/old/agent-mem-bridge", "args": ["--home", "/old", *flags], "timeout": 5}
    path.write_text(json.dumps({"mcpServers": {"agent-mem": stale}}))

    user.set_up("--host", "qwen-code")

    assert Path(entry(path)["command"]).parent == Path(SCRIPTS)
    assert entry(path)["args"] == flags
    assert entry(path)["timeout"] == 5


@posix_only
def test_links_and_permissions_survive(user):
    kept = user.home / "dotfiles" / "codex.toml"
    kept.parent.mkdir()
    kept.write_text('model = "a"\n')
    kept.chmod(0o664)
    link = user.home / ".codex" / "config.toml"
    link.parent.mkdir()
    link.symlink_to(kept)

    user.set_up("--host", "codex")

    assert link.is_symlink() and entry(kept)
    assert kept.stat().st_mode & 0o777 == 0o664


def test_the_approved_tools_are_the_core_profile_and_none_is_destructive(user, shop):
    with user.agent(shop) as agent:
        tools = agent.request("tools/list")["result"]["tools"]

    assert {tool["name"] for tool in tools} == set(APPROVED_TOOLS)
    for hints in (tool["annotations"] for tool in tools):
        # Codex's own rule for skipping approval.
        assert hints.get("readOnlyHint") or not (hints["destructiveHint"] or hints["openWorldHint"])


@pytest.mark.processes
def test_moved_folders_are_followed_and_a_moved_home_is_an_argument(user):
    moved = user.home / "else where"
    variables = ["CODEX_HOME", "CLAUDE_CONFIG_DIR", "GEMINI_CLI_HOME", "QWEN_HOME"]
    for name in [*variables, "QWEN_RUNTIME_DIR", "AGENT_MEM_HOME"]:
        user.env[name] = str(moved / name)

    user.set_up(*(f"--host={host}" for host in SET_UP))

    for name in [
        "CODEX_HOME/config.toml",
        "CLAUDE_CONFIG_DIR/.claude.json",
        "GEMINI_CLI_HOME/.gemini/settings.json",
        "QWEN_HOME/settings.json",
    ]:
        assert entry(moved / name)["args"][-2:] == ["--home", str(moved / "AGENT_MEM_HOME")]
    assert read(moved / "AGENT_MEM_HOME/config.toml")["capture"]["hosts"] == {
        "codex": str(moved / "CODEX_HOME/sessions"),
        "claude-code": str(moved / "CLAUDE_CONFIG_DIR/projects"),
        "gemini-cli": str(moved / "GEMINI_CLI_HOME/.gemini/tmp"),
        "qwen-code": str(moved / "QWEN_RUNTIME_DIR/projects"),
    }
    assert list(user.home.iterdir()) == [moved]


@pytest.mark.parametrize(("flags", "status"), [(["--dry-run"], 0), ([], 2)])
def test_without_consent_it_only_says_what_it_would_do(user, flags, status):
    write_settings(user)
    original = host_files(user)

    done = user.run("agent-mem", "setup", "--exclude", "private", *flags, check=False)

    assert done.returncode == status
    assert str(user.home / ".codex" / "sessions") in done.stdout
    assert "goes to that agent's model" in done.stdout
    assert ("--yes" in done.stderr) == bool(status)
    assert host_files(user) == original and not user.data.exists()


@posix_only
@pytest.mark.parametrize("answer", [b"y\n", b"\n"])
def test_on_a_terminal_it_asks_and_the_default_is_no(user, answer):
    keyboard, terminal = os.openpty()
    with open(keyboard, "wb", buffering=0) as keys, open(terminal, "rb") as stdin:
        keys.write(answer)
        command = ["agent-mem", "setup", "--no-service", "--host", "codex"]
        subprocess.run(command, stdin=stdin, env=user.env, capture_output=True, timeout=60)

    assert (user.home / ".codex").exists() == user.data.exists() == (answer == b"y\n")


def test_history_is_imported_once(user, shop):
    write_history(user, shop)

    for _ in range(2):
        assert "History: 3 turns are stored" in user.set_up("--host", "claude-code").stdout


@pytest.mark.processes
def test_an_excluded_folder_is_never_imported(user, shop):
    write_history(user, shop)

    done = user.set_up("--host", "claude-code", "--exclude", "code")

    assert read(user.data / "config.toml")["capture"]["exclude"] == [str(shop.parent)]
    assert "History: 0 turns are stored" in done.stdout


def test_removing_one_host_leaves_the_others_and_a_dry_run_leaves_all(user):
    write_settings(user)
    user.set_up()
    before = host_files(user)

    user.set_up("--remove", "--dry-run")
    assert host_files(user) == before and len(captured_hosts(user)) == 4

    user.set_up("--remove", "--host", "codex")
    assert set(captured_hosts(user)) == set(SET_UP) - {"codex"}
    assert entry(user.home / ".claude.json")


def test_a_running_daemon_captures_nothing_after_remove(user, shop):
    user.set_up("--host", "claude-code")
    user.set_up("--remove")

    write_history(user, shop)

    with user.agent(shop) as agent:
        assert agent.call("mem_completion_check")["reasons"] == ["missing_evidence"]


def test_uninstall_restores_the_hosts_and_erases_only_our_files_when_told(user, shop):
    write_settings(user, str.encode)
    original = host_files(user)
    user.set_up("--hooks", "start,stop")
    user.say(shop, "Add refunds")
    user.run("agent-mem", "uninstall")
    assert host_files(user) == {user.home / ".codex/hooks.json": b"{}\n", **original}
    assert user.json("log", cwd=shop)["count"] == 1

    (user.data / "mine.txt").touch()
    assert user.run("agent-mem", "uninstall", "--erase-memory", check=False).returncode == 2
    user.run("agent-mem", "uninstall", "--erase-memory", "--yes")
    assert [path.name for path in user.data.iterdir()] == ["mine.txt"]


def test_remove_takes_out_a_pasted_notify(user):
    path = user.home / ".codex" / "config.toml"
    path.parent.mkdir()
    path.write_text('model = "a"\n' + user.run("agent-mem", "setup", "--print", "codex").stdout)
    assert read(path)["notify"] == [entry(path)["command"], "notify"]

    user.set_up("--remove")

    assert read(path) == {"model": "a"}


def test_with_no_host_it_says_so_and_writes_nothing(user):
    user.env["PATH"] = ""

    done = user.run(shutil.which("agent-mem"), "setup")

    assert "No coding agent was found" in done.stdout
    assert list(user.home.iterdir()) == []


@pytest.mark.parametrize(
    ("host", "table"),
    [
        ("qwen-code", "mcpServers"),
        ("kimi-code", "mcpServers"),
        ("cursor", "mcpServers"),
        ("opencode", "mcp"),
        ("vscode", "servers"),
    ],
)
def test_print_gives_a_whole_document_and_changes_nothing(user, host, table):
    done = user.run("agent-mem", "setup", "--print", host)

    command = json.loads(done.stdout)[table]["agent-mem"]["command"]
    assert Path(command[0] if host == "opencode" else command).is_file()
    assert list(user.home.iterdir()) == []


@posix_only
@pytest.mark.parametrize(
    ("host", "program", "package"),
    [
        ("pi", "pi", "@earendil-works/pi-coding-agent"),
        ("kilo", "kilo", "@kilocode/cli"),
        ("copilot-cli", "copilot", "@github/copilot"),
    ],
)
def test_another_program_of_a_hosts_name_is_not_that_host(user, host, program, package):
    command = user.home / program
    command.touch(0o755)
    user.env["PATH"] = f"{user.home}:{user.env['PATH']}"
    assert "No coding agent was found" in user.set_up("--dry-run").stdout

    (folder := user.home / "node_modules" / package).mkdir(parents=True)
    command.symlink_to(command.rename(folder / "cli.js"))
    assert host in user.set_up("--dry-run").stdout.splitlines()


@pytest.mark.parametrize(
    ("host", "name"),
    [
        ("pi", ".pi/agent/mcp.json"),
        ("cursor", ".cursor/mcp.json"),
        ("antigravity", ".gemini/config/mcp_config.json"),
    ],
)
def test_a_file_without_servers_shows_one_host_and_comes_back_the_same(user, host, name):
    (path := user.home / name).parent.mkdir(parents=True)
    path.write_text(own := '{\n  "mcpServers": {}\n}\n')
    assert f"Set up: {host}." in user.set_up().stdout
    user.set_up("--remove")
    assert path.read_text() == own


@pytest.mark.parametrize("host", ["opencode", "kilo"])
@pytest.mark.parametrize(
    "own",
    [
        '{\n  "model": "a,}", // mine, too\n}\n',
        '{\n  "mcp": {\n    "mine": {"command": ["x",],},\n  },\n}\n',
        '{"model": "a",}',
    ],
)
def test_trailing_commas_are_kept_where_the_host_takes_them(user, host, own):
    (path := user.home / ".config" / host / f"{host}.jsonc").parent.mkdir(parents=True)
    path.write_text(own)
    user.set_up()
    assert "agent-mem" in json_edit.parse(path.read_text())["mcp"]
    user.set_up("--remove")
    assert path.read_text() == own


def test_a_trailing_comma_is_named_where_the_host_rejects_it(user):
    (path := user.home / ".qwen" / "settings.json").parent.mkdir()
    path.write_text(own := '{"a": 1,}')
    assert "a comma stands before" in user.set_up(check=False).stderr
    assert path.read_text() == own

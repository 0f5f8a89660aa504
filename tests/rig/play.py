"""Play one scripted turn in any of the real hosts, inside a loopback-only namespace.

`play` runs this module under isolate.sh, so that a test's own process stays outside.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from rig import codex_claude, gemini_qwen, more_hosts

ISOLATE = Path(__file__).with_name("isolate.sh")
PROGRAMS = {
    "codex": "codex",
    "claude-code": "claude",
    "gemini-cli": "gemini",
    "qwen-code": "qwen",
    "opencode": "opencode",
    "kimi-code": "kimi",
    "copilot-cli": "copilot",
}
SHELL = "shell"  # Stands for each host's own shell tool.
USAGE_LIMIT = None


def hosts_path():
    """The only folders that hosts are taken from: never the developer's own PATH."""
    return os.environ.get("AGENT_MEM_TEST_HOSTS", "")


def why_unavailable():
    if not hosts_path():
        return "AGENT_MEM_TEST_HOSTS does not name the folders of the hosts; see docs/setup.md"
    if sys.platform != "linux" or subprocess.run([ISOLATE, "true"], capture_output=True).returncode:
        return "no loopback-only network namespace can be made here"
    return None


def play(host, user, project, prompt, calls=(), reply="Noted.", resume=None):
    """The model makes `calls`, each a tool, its arguments and perhaps a remark, then replies.

    Returns the tool results that it was sent (`results`), its first request (`first_request`) and
    the host's `session`. Only Codex and Claude Code take `resume`, or USAGE_LIMIT as the reply.
    """
    assert shutil.which(PROGRAMS[host], path=hosts_path()), f"{host} is not in {hosts_path()}"
    script = [host, str(user.home), str(project), prompt, list(calls), reply, resume]
    done = subprocess.run(
        [ISOLATE, sys.executable, "-m", __name__, json.dumps(script)],
        cwd=Path(__file__).parents[1],
        env=user.env | {"PATH": os.pathsep.join([hosts_path(), user.env["PATH"]])},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def _play_codex_or_claude(host, home, project, prompt, calls, reply, resume):
    if host == "codex":
        run, shell, key = codex_claude.run_codex, "exec_command", "cmd"
        shell_flags = ["--sandbox", "danger-full-access"]
    else:
        run, shell, key = codex_claude.run_claude, "Bash", "command"
        shell_flags = ["--allowedTools", "Bash"]
    steps = [
        codex_claude.Call(*((shell, {key: given}) if tool == SHELL else (tool, given)), *remark)
        for tool, given, *remark in calls
    ]
    last = [codex_claude.UsageLimit()] if reply is USAGE_LIMIT else _said(codex_claude, reply)
    flags = shell_flags if _uses_shell(calls) else []
    flags += (
        ["--dangerously-bypass-hook-trust"]
        * (home / ".codex/hooks.json").exists()
        * (host == "codex")
    )
    turn = run(home, project, prompt, [*steps, *last], args=flags, resume=resume)
    assert not turn.script_errors, (turn.script_errors, turn.stderr)
    assert bool(turn.returncode) == (reply is USAGE_LIMIT), turn.stderr
    first = json.dumps(turn.sent[0])
    return {"results": turn.tool_results, "first_request": first, "session": turn.session_id}


def _play_gemini_or_qwen(host, home, project, prompt, calls, reply, resume):
    run = gemini_qwen.run_gemini if host == "gemini-cli" else gemini_qwen.run_qwen
    steps = [
        gemini_qwen.Call("run_shell_command", {"command": given}, *remark)
        if tool == SHELL
        else gemini_qwen.Call(tool, given, *remark)
        for tool, given, *remark in calls
    ]
    approval = "yolo" if _uses_shell(calls) else "default"
    turn = run(
        home, project, prompt, [*steps, *_said(gemini_qwen, reply)], approval=approval
    ).check()
    first = next(request for request in turn.requests if not request.is_side_job)
    assert "Policy file" not in turn.stderr, turn.stderr
    return {"results": turn.last.tool_results, "first_request": json.dumps(first.body)}


def _play_another(host, home, project, prompt, calls, reply, resume):
    run = getattr(more_hosts, f"run_{PROGRAMS[host]}")
    shell = "Bash" if host == "kimi-code" else "bash"
    more = {"description": "Run it"} if host == "copilot-cli" else {}
    steps = [
        more_hosts.Call(shell, {"command": given, **more}, *remark)
        if tool == SHELL
        else more_hosts.Call(tool, given, *remark)
        for tool, given, *remark in calls
    ]
    flags = ["--allow-all-tools"] if host == "copilot-cli" and _uses_shell(calls) else []
    turn = run(home, project, prompt, [*steps, *_said(more_hosts, reply)], args=flags).check()
    first = next(request for request in turn.requests if request.tools)
    return {"results": turn.last.tool_results, "first_request": json.dumps(first.body)}


def _said(rig, reply):
    """Several replies are for a host that is sent back after each but the last."""
    return [rig.Say(text) for text in (reply if isinstance(reply, list) else [reply])]


def _uses_shell(calls):
    """Any other turn runs with the host's default approvals."""
    return any(tool == SHELL for tool, *_ in calls)


def _main():
    host, home, project, *script = json.loads(sys.argv[1])
    player = {
        **dict.fromkeys(("codex", "claude-code"), _play_codex_or_claude),
        **dict.fromkeys(("gemini-cli", "qwen-code"), _play_gemini_or_qwen),
    }.get(host, _play_another)
    print(json.dumps(player(host, Path(home), Path(project), *script)))


if __name__ == "__main__":
    _main()

"""The tokens that a pack saves over rereading a conversation, and the facts that it keeps.

The source is the words of the person and the agent alone, without tool calls or their output.
"""

import re
import tomllib
from datetime import UTC, datetime, timedelta
from itertools import product
from pathlib import Path

from footprint import compact_json
from packs import PACK
from report import Row

BUDGETS = ("auto", "micro", "normal", "full")
MODES = ("text", "compact", "verbose")
# The parts of a result that each host shows its model, when the result has both.
SHOWN = {
    "codex": ("structure",),
    "claude-code": ("structure",),
    "gemini-cli": ("text",),
    "qwen-code": ("structure", "text"),
}


def tokens(text):
    return -(-len(text) // 4)


def measure(bench):
    with bench.user() as user:
        paths = sorted(Path(__file__).with_name("scenarios").glob("*.toml"))
        projects = {path: user.project(path.stem) for path in paths}
        scenarios = {path.stem: _play(user, projects[path], path) for path in paths}
        mode = _mode_from_setup(user)
        yield from _savings(scenarios, mode)
        yield from _fixed_cost(user, projects[paths[0]], scenarios.values(), mode)
        yield from _promises(user, projects[paths[0]], mode)


def _mode_from_setup(user):
    printed = (user.run("agent-mem", "setup", "--print", host).stdout for host in SHOWN)
    (mode,) = {re.search(r"--response-mode\W+(\w+)", config)[1] for config in printed}
    return mode


def _play(user, project, path):
    """Store the scenario, and weigh its pack in every response mode and budget."""
    scenario = tomllib.loads(path.read_text(encoding="utf-8"))
    turns, facts = scenario["turns"], scenario["facts"]
    start = datetime.now(UTC) - timedelta(minutes=len(turns))
    events = (
        user.event(
            project,
            turn["user"],
            turn["assistant"],
            runtime=turn["host"],
            session_id=f"{path.stem}-{turn['session']}",
            timestamp=(start + timedelta(minutes=index)).isoformat(),
            tool_events=turn.get("tool_events", []),
        )
        for index, turn in enumerate(turns)
    )
    user.ingest(*events)
    packs = {}
    for mode in MODES:
        with user.agent(project, "--response-mode", mode) as agent:
            packs[mode] = {b: _weigh(agent.result(PACK, budget=b), facts) for b in BUDGETS}
    source = "".join(turn["user"] + turn["assistant"] for turn in turns)
    return {"source_tokens": tokens(source), "facts": len(facts), "packs": packs}


def _weigh(result, facts):
    assert not result.get("isError"), result
    text = "".join(block["text"] for block in result["content"])
    structure = result.get("structuredContent")
    forms = {"text": text, "structure": compact_json(structure) if structure else ""}
    shown = {host: "".join(forms[form] for form in parts) or text for host, parts in SHOWN.items()}
    lines = (structure["text"] if structure else text).lower().splitlines()
    lost = [fact["say"] for fact in facts if not any(_states(fact, line) for line in lines)]
    cost = {"whole": tokens(compact_json(result))} | {h: tokens(t) for h, t in shown.items()}
    return {"tokens": cost, "facts_lost": lost}


def _states(fact, line):
    """All its keys must be on one line, or unrelated items could add up to a fact."""
    return all(any(word in line for word in group) for group in fact["keys"])


def _saved(title, scenarios, mode, budget="auto", view="whole", fixed=0, **row):
    source = sum(scenario["source_tokens"] for scenario in scenarios)
    cost = sum(scenario["packs"][mode][budget]["tokens"][view] + fixed for scenario in scenarios)
    basis = f"{cost:,} of {source:,} tokens"
    return Row(f"Tokens saved, {title}", 100 * (1 - cost / source), "%", basis=basis, **row)


def _kept(title, scenarios, mode, budget="auto", **row):
    facts = sum(scenario["facts"] for scenario in scenarios)
    kept = facts - sum(len(scenario["packs"][mode][budget]["facts_lost"]) for scenario in scenarios)
    return Row(f"Facts kept, {title}", 100 * kept / facts, "%", basis=f"{kept} of {facts}", **row)


def _savings(scenarios, mode):
    every = scenarios.values()
    yield _saved(f"whole result, as set up ({mode} mode)", every, mode, at_least=93)
    yield _kept("as set up", every, mode, at_least=85)
    for name, scenario in scenarios.items():
        yield _saved(name, [scenario], mode, details=scenario)
        yield _kept(name, [scenario], mode)
    for budget in BUDGETS[1:]:
        yield _saved(f"{budget} budget", every, mode, budget)
        yield _kept(f"{budget} budget", every, mode, budget)
    for other in MODES:
        if other != mode:
            yield _saved(f"whole result, {other} mode", every, other)
    for each, host in product(dict.fromkeys([mode, "compact"]), SHOWN):
        yield _saved(f"as {host} shows {each} mode", every, each, view=host)


def _fixed_cost(user, project, scenarios, mode):
    with user.agent(project, "--response-mode", mode) as agent:
        schemas = tokens(compact_json(agent.request("tools/list")["result"]))
        instructions = tokens(agent.greeting["result"].get("instructions", ""))
    fixed, basis = schemas + instructions, f"schemas {schemas} + instructions {instructions}"
    yield Row("Fixed cost of a session", fixed, " tokens", basis=basis)
    yield _saved("with the fixed cost in each scenario", scenarios, mode, fixed=fixed)


def _promises(user, project, mode):
    user.run("agent-mem-daemon", "restart")
    with user.agent(project, "--profile", "full") as agent:
        tools = agent.request("tools/list")["result"]["tools"]
        was_open = agent.call("mem_health_runtime")["lazy_initialized"]
        pack_hash = agent.call(PACK)["pack_hash"]
        is_open = agent.call("mem_health_runtime")["lazy_initialized"]
    lazy = {"closed after tools/list": not was_open, "open after a pack": is_open}
    yield _checks("Lazy initialisation of the database", lazy)

    with user.agent(project, "--response-mode", mode) as agent:
        unchanged = compact_json(agent.result(PACK, known_pack_hash=pack_hash))
    assert re.search("not.modified", unchanged, re.IGNORECASE), unchanged
    yield Row("not_modified, whole result", tokens(unchanged), " tokens")

    mutating = {t["name"] for t in tools if not t.get("annotations", {}).get("readOnlyHint")}
    with user.agent(project, "--profile", "full", "--read-only") as agent:
        listed = {tool["name"] for tool in agent.request("tools/list")["result"]["tools"]}
        reply = agent.request("tools/call", name="mem_note_create", arguments={"text": "A note"})
        read_only = {
            "mutating tools hidden": bool(mutating) and not mutating & listed,
            "a write refused": "error" in reply or bool(reply["result"].get("isError")),
            "same pack": agent.call(PACK)["pack_hash"] == pack_hash,
        }
    yield _checks("Read-only", read_only)


def _checks(name, checks):
    passed, basis = sum(checks.values()), ", ".join(checks)
    return Row(name, passed, " checks", at_least=len(checks), basis=basis, details=checks)

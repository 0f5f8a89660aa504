"""Every tool through a real bridge: success, refusal, profiles, access and answer forms."""

import json
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest

from agent_mem_protocol.tools import TOOLS

ID = {"observation_id": "item"}
RULE = {"policy_kind": "never_archive", "rule": {"selector": {"types": ["blocker"]}}}
# For each tool: arguments that work, the keys that codex-agent-mem's answer has, and bad arguments.
CASES = {
    "mem_context_pack": ({}, "text stats pack_hash", {"budget": "huge"}),
    "mem_search": ({"query": "fence"}, "items count", {}),
    "mem_get": (
        ID,
        "id type title summary detail status project_key files",
        {"observation_id": 999},
    ),
    "mem_open_work": (
        {},
        "objective constraints pending_items blockers dod dod_missing guardrails has_open_work "
        "completion_check",
        {"session_id": 999},
    ),
    "mem_completion_check": (
        {},
        "done primary_reason reasons pending_count blocker_count dod_missing_count "
        "evidence_count completion_claim_count has_open_work closure_mismatch pending_items "
        "blockers dod_missing evidence_items completion_claims",
        None,
    ),
    "mem_note_create": (
        {"text": "a fact"},
        "id observation_id created project_key title text tags importance type source_kind "
        "created_at",
        {"text": " "},
    ),
    "mem_item_update": (
        {"ids": ["item"], "status": "open"},
        "items",
        {"ids": [1], "status": "gone"},
    ),
    "mem_health_runtime": (
        {},
        "pid ppid db_path protocol connection_model server_version profile read_only "
        "response_mode lazy_initialized cache_ttl_seconds cache_hits cache_misses "
        "same_db_process_count spawn_storm_warning telemetry_mode started_at uptime_seconds "
        "requests_count last_request_ts last_request_method last_tool_name idle_seconds "
        "idle_timeout_seconds exit_reason",
        None,
    ),
    "mem_recent": ({}, "items count", {"limit": 51}),
    "mem_provenance": (
        ID,
        "project_key source_span source_turn source_session source_observation",
        {},
    ),
    "mem_project_brief": (
        {},
        "project counts session_filter recent_observations recent_decisions operational_state "
        "open_work completion_check recent_changes scope_guard context_metrics closure_metrics "
        "health_preview latest_health snapshots policies effective_policies inheritances "
        "repairs policy_effects repair_proposals",
        None,
    ),
    "mem_recent_changes": (
        {},
        "since baseline_source objective_changed latest_user_request new_pending_items "
        "resolved_pending_items new_blockers cleared_blockers new_dod_gaps cleared_dod_gaps "
        "new_constraints cleared_constraints new_decisions has_changes",
        {"since": "last week"},
    ),
    "mem_scope_guard": (
        {},
        "objective constraints pending_items blockers dod_missing guardrails must_not_drop "
        "conflict_flags has_open_work completion_check",
        None,
    ),
    "mem_health": (
        {},
        "project_key score duplicate_count contradiction_count stale_item_count dod_total_count "
        "dod_missing_count dod_coverage_ratio open_work_count closure_mismatch duplicates "
        "contradictions stale_items suggestions generated_at",
        None,
    ),
    "mem_snapshot_list": ({}, "items count", {"limit": 0}),
    "mem_policy_list": ({}, "items count", None),
    "mem_policy_validate": (RULE, "policy_kind valid errors warnings normalized_rule", {"rule": 3}),
    "mem_inheritance_list": ({}, "items count", None),
    "mem_repair_propose": ({}, "items count", None),
    "mem_session_list": ({}, "items count", {"limit": "many"}),
    "mem_snapshot_create": (
        {"label": "now"},
        "id snapshot_id project_key label snapshot_hash created_at",
        {},
    ),
    "mem_snapshot_restore": (
        {"snapshot_id": "snapshot"},
        "project_key snapshot_id label snapshot_hash restored context_pack",
        {"snapshot_id": 999},
    ),
    "mem_policy_add": (
        RULE,
        "id project_key policy_kind rule enabled created_at",
        {**RULE, "rule": {}},
    ),
    "mem_policy_remove": (
        {"policy_id": "policy"},
        "project_key policy_id removed",
        {"policy_id": 1},
    ),
    "mem_inheritance_add": (
        {"source_project_key": "blog", "mode": "combined"},
        "id target_project_key source_project_key mode selector enabled created_at",
        {"source_project_key": "shop", "mode": "combined"},
    ),
    "mem_inheritance_remove": (
        {"inheritance_id": "link"},
        "project_key inheritance_id removed",
        {"inheritance_id": 1},
    ),
    "mem_repair_apply": (
        {"repair_kind": "archive_stale_open_items"},
        "id project_id health_report_id repair_kind approved before_ref after_ref created_at",
        {"repair_kind": "review_dod_gaps"},
    ),
    "mem_checkpoint": ({"summary": "Half-way"}, "done", {"done": [999]}),
    "mem_forget": ({"ids": ["item"]}, "forgotten note", {"ids": []}),
}


@pytest.fixture
def calls(user, shop):
    """Each tool's working arguments, on a project that has something for all of them."""
    user.say(user.project("blog"), reply="Pending: oil the gate")
    user.say(shop, "Goal: ship refunds", "Pending: paint the fence", ago=timedelta(days=40))
    ids = {
        "item": user.json("open", cwd=shop)["pending_items"][0]["id"],
        "policy": user.json("policy", "add", "never_archive", json.dumps(RULE["rule"]), cwd=shop)[
            "id"
        ],
        "link": user.json("inherit", "add", "blog", cwd=shop)["id"],
        "snapshot": user.json("snapshot", "create", "start", cwd=shop)["id"],
    }

    def filled(value):
        return [filled(v) for v in value] if isinstance(value, list) else ids.get(str(value), value)

    order = sorted(CASES, key=lambda tool: (tool == "mem_forget", tool != "mem_repair_apply"))
    return {tool: {name: filled(value) for name, value in CASES[tool][0].items()} for tool in order}


def record(user):
    with closing(sqlite3.connect(user.data / "memory.db")) as database:
        tables = ("projects", "project_folders", "turns", "acts", "items", "metrics", "requests")
        return [database.execute(f"SELECT * FROM {table}").fetchall() for table in tables]


def test_every_tool_succeeds_and_refuses(user, shop, calls):
    assert CASES.keys() == TOOLS.keys()
    with user.agent(shop, "--profile", "full", "--all-projects") as agent:
        for tool, arguments in calls.items():
            _, keys, bad = CASES[tool]
            if tool != "mem_health_runtime":
                assert (
                    len(agent.refusal(tool, **({"project_key": "nowhere"} if bad is None else bad)))
                    > 30
                )
            result = agent.result(tool, **arguments, wait_for_previous=True)
            assert not result["isError"], (tool, result)
            assert set(keys.split()) <= result["structuredContent"].keys(), tool
            assert result["content"][0]["text"], tool


def test_a_wrong_argument_is_told_how_to_be_right(agent):
    assert "auto, full, handoff, micro, normal" in agent.refusal("mem_context_pack", budget="huge")
    assert "`max_chars`" in agent.refusal("mem_context_pack", max_chars=5)
    assert "query (string)" in agent.refusal("mem_search", q="fence")


def test_a_read_only_connection_writes_nothing(user, shop, calls):
    before = record(user)
    for folder in (shop, user.project("unseen")):
        with user.agent(folder, "--profile", "full", "--read-only", "--all-projects") as agent:
            listed = {tool["name"] for tool in agent.request("tools/list")["result"]["tools"]}
            for tool, arguments in calls.items():
                if tool in listed:
                    agent.call(tool, **arguments)
                else:
                    assert "read-only" in agent.refusal(tool, **arguments)
    assert len(listed) == 18 and record(user) == before


def test_annotations_are_true(user, shop, calls):
    with user.agent(shop, "--profile", "full", "--all-projects") as agent:
        hints = {
            t["name"]: t["annotations"] for t in agent.request("tools/list")["result"]["tools"]
        }
        for tool, arguments in calls.items():
            before = record(user)[:5]
            agent.call(tool, **arguments)
            assert hints[tool]["readOnlyHint"] == (record(user)[:5] == before), tool
    assert [tool for tool in hints if hints[tool].get("destructiveHint")] == [
        "mem_snapshot_restore",
        "mem_forget",
    ]


def test_no_tool_reaches_another_project(user, shop, calls):
    before = record(user)[2:5]
    with user.agent(user.project("outsider"), "--profile", "full") as agent:
        for tool, arguments in calls.items():
            if tool not in ("mem_health_runtime", "mem_policy_validate"):
                assert "fence" not in agent.refusal(tool, **arguments, project_key="shop")
        agent.refusal("mem_inheritance_add", source_project_key="shop", mode="combined")
        agent.refusal("mem_search", query="fence", all_projects=True)
        agent.refusal("mem_note_create", text="mine", supersedes=calls["mem_get"]["observation_id"])
        assert "shop" not in json.dumps(agent.call("mem_health_runtime"))
        assert record(user)[2:5] == before

        user.configure('[projects.outsider]\nmay_read = ["shop"]\n')
        assert agent.open_summaries(project_key="shop") == ["paint the fence"]
        assert agent.call("mem_search", query="fence gate", all_projects=True)["count"] == 1
        agent.refusal("mem_item_update", **calls["mem_item_update"])
        user.configure("[access]\nall_projects = true\n")
        agent.call("mem_item_update", **calls["mem_item_update"])


@pytest.mark.parametrize(
    ("profile", "count"), [("core", 8), ("minimal", 4), ("standard", 17), ("full", 29)]
)
def test_profiles(user, shop, profile, count):
    with user.agent(shop, "--profile", profile) as agent:
        listed = [tool["name"] for tool in agent.request("tools/list")["result"]["tools"]]
        assert len(listed) == count
        for tool in TOOLS.keys() - listed:
            assert "profile" in agent.refusal(tool)


@pytest.mark.parametrize("mode", ["compact", "balanced", "text", "verbose"])
def test_each_form_is_whole_with_500_open_items(user, shop, mode):
    user.say(
        shop, reply="\n".join(f"Pending: migrate table t{n} to the new schema" for n in range(500))
    )
    with user.agent(shop, "--response-mode", mode, "--profile", "full") as agent:
        for tool in (
            "mem_context_pack",
            "mem_open_work",
            "mem_completion_check",
            "mem_project_brief",
        ):
            result = agent.result(tool)
            forms = [result["content"][0]["text"]]
            assert ("structuredContent" in result) == (mode != "text")
            forms += (
                [json.dumps(result["structuredContent"], separators=(",", ":"))]
                if mode != "text"
                else []
            )
            for form in forms:
                assert len(form) < (10_000 if tool == "mem_context_pack" else 25_000)
                assert "migrate table t" in form
                assert any(
                    words in form for words in ("omitted", "Not shown", "Left out", "492 more")
                )
        if mode == "compact":
            verdict = agent.call("mem_completion_check")
            assert (
                verdict["pending_count"]
                == 500
                == len(verdict["pending_items"]) + verdict["omitted"]["pending_items"]
            )
            assert agent.open_summaries(offset=499) == ["migrate table t499 to the new schema"]


def test_a_long_turn_is_opened_within_the_limit(user, shop, agent):
    user.say(shop, "zebra " + "question " * 6000, "answer " * 8000)
    turn = agent.call("mem_get", id=agent.call("mem_search", query="zebra")["items"][0]["turn_id"])
    assert turn["input_messages"][0].startswith("zebra") and turn["assistant_message"].startswith(
        "answer"
    )
    assert len(json.dumps(turn)) < 25_000 and "assistant_message" in turn["omitted"]


@pytest.mark.parametrize("mode", ["text", "compact"])
def test_the_limit_on_an_answer_counts_bytes(user, shop, mode):
    work = "\n".join(f"Pending: {'請求書の税額を切り捨てる処理を直す' * 6} {n}" for n in range(90))
    user.say(shop, "What is left?", work)
    with user.agent(shop, "--response-mode", mode) as agent:
        answer = agent.result("mem_open_work")
    text = answer["content"][0]["text"]
    assert "Left out for size" in text and 10_000 < len(text.encode()) <= 20_000

"""The checkpoint, through a real bridge."""

import json

import pytest

EDIT = {"type": "edit", "path": "notes.md"}


@pytest.fixture
def agent(user, shop):
    user.say(shop, "Add refunds. We don't use floats for money here.", "Pending: write the table")
    with user.agent(shop) as client:
        yield client


def pack(agent):
    return agent.call("mem_context_pack")["text"]


def test_one_call_settles_records_and_judges(user, shop, agent):
    [table] = agent.call("mem_open_work")["pending_items"]
    given = {"summary": "The table is in.", "open": ["round the tax"], "decisions": ["Use cents"]}
    made = agent.call("mem_checkpoint", done=[table["id"]], **given)
    assert (made["done"], made["reasons"]) == (False, ["pending_items_open"])
    assert [item["id"] for item in made["pending_items"]] == made["open_ids"]
    assert pack(agent).splitlines()[2].endswith("The table is in.")

    again = agent.call("mem_checkpoint", **given)
    assert (again["ids"], again["act_id"]) == (made["ids"], None)
    user.json("undo", made["act_id"])
    assert agent.open_summaries() == ["write the table"]
    assert "The table is in." not in pack(agent) and "Use cents" not in pack(agent)


def test_later_work_outdates_the_summary_but_a_question_does_not(user, shop, agent):
    agent.call("mem_checkpoint", summary="The table is in.")
    user.say(shop, "What is a refund?", "Money going back.")
    assert "The table is in." in pack(agent)
    user.say(shop, "Drop the table.", "Dropped.", tool_events=[EDIT])
    assert "The table is in." not in pack(agent)


def test_only_what_the_user_typed_is_their_rule_and_it_is_kept_whole(user, shop, agent):
    made = agent.call("mem_checkpoint", rules=["use floats for money", "Push straight to main"])
    [rule] = agent.call("mem_open_work")["constraints"]
    assert rule["summary"] == "We don't use floats for money here."
    assert ([rule["id"]], rule["basis"], rule["turn_id"]) == (made["rule_ids"], "stated", 1)
    assert agent.call("mem_get", id=made["note_ids"][0])["author"] == "agent"

    user.json("mark", "dropped", rule["id"])
    agent.call("mem_checkpoint", rules=["We don't use floats"])
    assert agent.call("mem_open_work")["constraints"] == []


def test_it_survives_a_rebuild_and_an_export(user, shop, agent):
    agent.call("mem_checkpoint", summary="Half done.", open=["tax"], rules=["don't use floats"])
    before = pack(agent)
    user.json("rebuild")
    assert pack(agent) == before
    user.run("agent-mem", "export", user.home / "out.jsonl")
    elsewhere = ("--home", user.home / "other")
    try:
        user.json("import", user.home / "out.jsonl", *elsewhere)
        assert user.json("pack", *elsewhere, cwd=shop)["text"] == before
    finally:
        user.run("agent-mem-daemon", "stop", *elsewhere)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [({"done": [999]}, "999"), ({"done": [2], "dropped": [2]}, "both"), ({"open": "x"}, "open")],
)
def test_a_bad_argument_changes_nothing(agent, bad, cause):
    before = pack(agent)
    refused = agent.result("mem_checkpoint", summary="Half done.", **bad)
    assert refused["isError"] and cause in refused["content"][0]["text"]
    assert pack(agent) == before


def test_it_is_refused_when_read_only_and_the_core_tools_stay_small(user, shop, agent):
    assert len(json.dumps(agent.request("tools/list"))) < 5000
    with user.agent(shop, "--read-only") as reader:
        assert reader.result("mem_checkpoint", summary="Half done.")["isError"]

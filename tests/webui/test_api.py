"""Every JSON route, against a real daemon."""

import os
from datetime import timedelta

import pytest

from support.waiting import wait_for

SHOP = "/projects/shop"
RULE = {"selector": {"text_contains": ["invoices"]}}


@pytest.fixture(autouse=True)
def work(user, shop, site):
    reply = "Decision: Use SQLite for the queue.\nPending: Migrate the invoices."
    user.say(shop, "Never edit the ledger by hand.", reply, ago=timedelta(minutes=5))


def summaries(items):
    return [item["summary"] for item in items]


def test_reads_of_a_project(site):
    pending = ["Migrate the invoices."]
    assert summaries(site.get(f"{SHOP}/open-work")["pending_items"]) == pending
    assert summaries(site.get(f"{SHOP}/operational-state")["pending_items"]) == pending
    assert summaries(site.get(f"{SHOP}/recent-changes")["new_pending_items"]) == pending
    assert site.get(f"{SHOP}/scope-guard")["must_not_drop"] == pending
    assert site.get(f"{SHOP}/brief")["counts"]["turns"] == 1
    assert site.get(f"{SHOP}/completion-check")["primary_reason"] == "pending_items_open"
    assert site.get(f"{SHOP}/health?record=true")["score"] == 100
    assert site.get(f"{SHOP}/health/latest")["open_work_count"] == 1
    assert site.get(f"{SHOP}/context-pack?budget=full")["stats"]["budget"] == "full"
    assert len(site.get(f"{SHOP}/context-pack?max_chars=400")["text"]) <= 400


def test_reads_across_projects(user, site):
    user.say(user.project("blog"), "Plan?", "Pending: Print the invoices page.")
    assert site.get("/health")["pid"] == os.getpid()
    assert [p["project_key"] for p in site.get("/projects")["items"]] == ["blog", "shop"]
    assert len(site.get("/search?q=invoices")["results"]) == 2
    (hit,) = site.get("/search?q=invoices&project_key=shop&limit=5")["results"]
    assert site.get(f"/observations/{hit['id']}")["summary"] == "Migrate the invoices."
    source = site.get(f"/observations/{hit['id']}/provenance")["source_turn"]
    assert source["input_messages"] == ["Never edit the ledger by hand."]
    assert summaries(site.get("/recent?limit=1")["results"]) == ["Print the invoices page."]
    recent = site.get("/recent?project_key=shop")["results"]
    assert {item["project_key"] for item in recent} == {"shop"}
    assert site.get("/search?q=&project_key=shop")["results"] == recent
    assert site.send("GET", "/").headers["location"] == "/ui"


def test_only_a_recorded_check_and_an_agents_pack_are_measured(user, shop, site):
    for path in (f"/ui{SHOP}", f"{SHOP}/completion-check?record=false", f"{SHOP}/context-pack"):
        assert site.send("GET", path).status == 200
    assert site.get(f"{SHOP}/context-metrics")["pack_count"] == 0
    assert site.get(f"{SHOP}/closure-metrics")["check_count"] == 0
    site.get(f"{SHOP}/completion-check?record=true")
    with user.agent(shop) as agent:
        agent.call("mem_context_pack")
    # A call does not wait for its measurement to be saved.
    assert wait_for(lambda: site.get(f"{SHOP}/context-metrics")["pack_count"]) == 1
    assert site.get(f"{SHOP}/closure-metrics")["refused_count"] == 1


def test_ingest(user, shop, site):
    event = user.event(shop, "And?", "Blocker: The VAT number is missing.")
    assert site.api("POST", "/ingest/generic", payload=event)["inserted_turn"]
    assert not site.api("POST", "/ingest/generic", payload=event)["inserted_turn"]
    assert site.get(f"{SHOP}/completion-check")["blocker_count"] == 1

    notice = {"type": "agent-turn-complete", "thread-id": "t", "turn-id": "1", "cwd": str(shop)}
    notice |= {"input-messages": ["Go on"], "last-assistant-message": "Pending: Ship it."}
    stored = site.api("POST", "/ingest/codex-notify", payload=notice, project_key="elsewhere")
    assert (stored["inserted_turn"], stored["project_key"]) == (True, "elsewhere")
    assert site.api("POST", "/ingest/codex-notify", payload={"type": "other"})["ignored"]


def test_snapshots_notes_and_statuses(site):
    snapshot = site.api("POST", f"{SHOP}/snapshots", label="calm")
    assert site.get(f"{SHOP}/snapshots?limit=1")["items"][0]["label"] == "calm"
    (item,) = site.get(f"{SHOP}/open-work")["pending_items"]
    site.api("POST", "/observations/status", ids=[item["id"]], status="done")
    assert site.get(f"{SHOP}/completion-check")["done"]
    assert site.api("POST", f"{SHOP}/snapshots/{snapshot['id']}/restore")["restored"]
    assert not site.get(f"{SHOP}/completion-check")["done"]


def test_policies(site):
    policy = {"policy_kind": "exclude_from_pack", "rule": RULE}
    assert site.api("POST", f"{SHOP}/policies/validate", **policy)["valid"]
    added = site.api("POST", f"{SHOP}/policies", **policy, project_key="the-path-wins")
    assert site.get(f"{SHOP}/policies")["items"] == [added]
    assert "invoices" not in site.get(f"{SHOP}/context-pack")["text"]
    assert site.api("DELETE", f"{SHOP}/policies/{added['id']}")["removed"]
    assert "invoices" in site.get(f"{SHOP}/context-pack")["text"]


def test_inheritance(site):
    blog = "/projects/blog"
    site.api("POST", f"{blog}/notes", text="Posts are Markdown")
    link = site.api("POST", f"{blog}/inheritances", source_project_key="shop", mode="rules_only")
    assert site.get(f"{blog}/inheritances")["items"] == [link]
    assert "ledger" in site.get(f"{blog}/context-pack")["text"]
    assert site.api("DELETE", f"{blog}/inheritances/{link['id']}")["removed"]
    assert "ledger" not in site.get(f"{blog}/context-pack")["text"]


def test_repairs(site):
    site.api("POST", f"{SHOP}/notes", text="Use SQLite for the queue", type="decision")
    repair = site.api("POST", f"{SHOP}/repairs/apply", repair_kind="archive_duplicate_observations")
    assert [entry["id"] for entry in site.get(f"{SHOP}/repairs")["items"]] == [repair["id"]]
    assert site.get(f"{SHOP}/health")["duplicate_count"] == 0


def test_errors_have_a_status_and_name_the_cause(user, site):
    for verb, path, body, status, cause in (
        ("GET", "/projects/nowhere/brief", None, 404, "shop"),
        ("GET", "/observations/999999", None, 404, "999999"),
        ("GET", f"/observations/{10**30}", None, 400, "observation_id"),
        ("GET", f"{SHOP}/context-pack?budget=vast", None, 400, "micro"),
        ("GET", "/recent?limit=many", None, 400, "limit"),
        ("POST", f"{SHOP}/snapshots", "{", 400, "JSON"),
        ("POST", f"{SHOP}/snapshots", "[]", 400, "object"),
        ("POST", f"{SHOP}/snapshots", "[" * 1000, 400, "nested"),
        ("POST", "/ingest/generic", "{}", 400, "payload"),
        ("PUT", f"{SHOP}/brief", None, 405, "Not Allowed"),
    ):
        reply = site.send(verb, path, body)
        assert (reply.status, cause in reply.json()["detail"]) == (status, True), (path, reply.text)
    user.configure("[daemon")
    reply = site.send("GET", "/projects")
    assert (reply.status, "config.toml" in reply.json()["detail"]) == (503, True)

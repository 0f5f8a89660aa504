"""Pages and forms over plain HTTP, as a browser without scripts uses them."""

import html
import re
from datetime import datetime, timedelta
from pathlib import Path
from urllib.parse import urlencode

from hypothesis import given
from hypothesis import strategies as st

from agent_mem_webui.highlighting import mark_spans, mark_words, pack_html
from support.waiting import wait_for

SHOP = "/ui/projects/shop"


def text_of(markup):
    return html.unescape(re.sub("<[^>]*>", "", str(markup)))


def walk(site, path):
    """The keys of the rows on this page and all that follow it."""
    page = site.send("GET", path).text
    following = re.search(r'rel="next"[^>]* href="([^"]+)"', page)
    keys = re.findall(r'data-key="(\d+)"[^>]* data-row>', page)
    return keys + (walk(site, html.unescape(following[1])) if following else [])


def undo(site, reply):
    page = site.send("GET", reply.headers["location"]).text
    assert site.submit(re.search(r'class="toast".*?action="([^"]+)"', page, re.S)[1]).status == 303


def test_long_lists_page_without_gaps_or_repeats(user, shop, site):
    turns = [
        user.event(
            shop,
            "Next?",
            f"Pending: Migrate shard {n}.",
            session_id=f"s{min(n, 30)}",
            ago=timedelta(minutes=60 - n),
        )
        for n in range(60)
    ]
    user.ingest(*turns)
    sessions = walk(site, f"{SHOP}/sessions")
    for keys, count in (
        (sessions, 31),
        (walk(site, f"{SHOP}/sessions/{sessions[0]}"), 30),
        (walk(site, f"{SHOP}/items?type=pending_item"), 60),
        (walk(site, "/ui/search?q=shard"), 60),
    ):
        assert len(keys) == len(set(keys)) == count
    assert "no room at this budget" in site.send("GET", f"{SHOP}?budget=micro").text


def test_each_budget_shows_the_exact_pack(user, shop, site):
    user.say(shop, "Next?", "\n".join(f"Pending: Migrate <shard> & {n}." for n in range(90)))
    for budget in ("auto", "micro", "normal", "full"):
        page = site.send("GET", f"{SHOP}?budget={budget}").text
        shown = text_of(re.search('<pre id="pack">(.*?)</pre>', page, re.S)[1])
        assert shown == user.json("pack", "--budget", budget, cwd=shop)["text"]


def test_search_filters(user, shop, site):
    user.say(shop, "Next?", "Decision: Cache the invoices.", runtime="qwen-code")
    user.say(user.project("blog"), "Next?", "Pending: Print the invoices.")
    counts = {"": 2, "project=blog": 1, "type=decision": 1, "host=qwen-code": 1, "status=done": 0}
    assert {f: len(walk(site, f"/ui/search?q=invoices&{f}")) for f in counts} == counts


def test_rewording_supersedes_the_item(user, shop, site):
    old = user.json("note", "Ship soon", cwd=shop)["id"]
    reply = site.submit(f"/ui/observations/{old}/reword", text="Ship on Monday")
    new = site.get(f"/observations/{old}")["superseded_by"]
    assert reply.headers["location"].startswith(f"/ui/observations/{new}?")


def test_a_repair_is_applied_and_undone(user, shop, site):
    user.say(shop, "Which?", "Decision: Use SQLite for the queue.")
    user.json("note", "--type", "decision", "Use SQLite for the queue", cwd=shop)
    assert "Archive duplicates" in site.send("GET", f"{SHOP}/health").text
    kind = "archive_duplicate_observations"
    ids = site.get("/projects/shop/brief")["repair_proposals"][0]["observation_ids"]
    reply = site.submit(f"{SHOP}/repairs", repair_kind=kind, ids=ids, back=f"{SHOP}/health")
    assert site.get("/projects/shop/health")["duplicate_count"] == 0
    undo(site, reply)
    assert site.get("/projects/shop/health")["duplicate_count"] == 1


def test_links_and_policies_are_added_edited_and_removed(user, shop, site):
    user.say(shop)
    user.say(user.project("blog"))
    link = {"source_project_key": "blog", "mode": "combined", "tags": "a, b", "enabled": "on"}
    policy = {"policy_kind": "auto_archive_after", "days": 3, "types": ["note", "decision"]}
    for name, fields, edit, shown in (
        ("inheritances", link, {"limit": 5}, "limit: 5"),
        ("policies", policy, {"days": 9}, "days: 9"),
    ):
        site.submit(f"{SHOP}/{name}", **fields)
        (first,) = site.get(f"/projects/shop/{name}")["items"]
        assert site.submit(f"{SHOP}/{name}", ids="x", replaces=first["id"], **fields).status == 400
        site.submit(f"{SHOP}/{name}", **fields | edit, replaces=first["id"])
        (second,) = site.get(f"/projects/shop/{name}")["items"]
        assert shown in text_of(site.send("GET", f"{SHOP}/policies").text)
        site.submit(f"{SHOP}/{name}/{second['id']}/remove")
        assert site.get(f"/projects/shop/{name}")["items"] == []


def test_forgetting_needs_confirmation_and_takes_only_what_was_named(user, shop, site):
    user.say(shop, "About the okapi", session_id="2", ago=timedelta(hours=1))
    user.say(shop, "About the quokka", session_id="1")
    quokka = site.get("/search?q=quokka")["results"][0]["session_id"]
    assert quokka == 2, "the host's id of the other session must look like this one's"
    assert site.submit(f"{SHOP}/sessions/{quokka}/forget").status == 400
    assert site.submit(f"{SHOP}/forget", confirm="yes").status == 400
    site.submit(f"{SHOP}/sessions/{quokka}/forget", confirm="yes")
    assert [hit["summary"] for hit in site.get("/search?q=okapi+quokka")["results"]] == [
        "About the okapi"
    ]
    assert "Type shop to confirm" in site.send("GET", f"{SHOP}/forget").text
    site.submit(f"{SHOP}/forget", confirm="shop")
    assert site.get("/projects")["items"] == []


def test_runtime_shows_bridges_calls_and_the_plot(user, shop, site):
    assert "No agent is connected" in site.send("GET", "/ui/runtime").text
    user.say(shop, "Next?", "Pending: Migrate the invoices.")
    with user.agent(shop, name="gemini-cli-mcp-client") as agent:
        for budget in ("micro", "full"):
            agent.call("mem_context_pack", budget=budget)
        wait_for(lambda: site.get("/projects/shop/context-metrics")["pack_count"] == 2)
        page = site.send("GET", "/ui/runtime").text
        assert str(agent.process.pid) in page
    assert "mem_context_pack" in page
    assert page.count("<circle") == 4


def test_a_project_key_in_another_script_works_in_links_and_forms(user, site):
    user.say(user.project("商店"), "Next?", "Pending: Migrate the invoices.")
    path = re.search(r'href="(/ui/projects/[^"?]+)"', site.send("GET", "/ui").text)[1]
    reply = site.submit(f"{path}/notes", text="请先写测试", back=path)
    assert "请先写测试" in site.send("GET", reply.headers["location"]).text


def test_errors_are_pages_that_name_the_cause(user, shop, site):
    user.say(shop)
    for path, status, cause in (
        ("/ui/projects/nowhere", 404, "shop"),
        ("/ui/turns/999", 404, "999"),
        (f"{SHOP}/sessions/99", 404, "session 99"),
        (f"{SHOP}/items?offset=-1", 400, "offset"),
        (f"{SHOP}?budget=vast", 400, "micro"),
    ):
        reply = site.send("GET", path)
        assert reply.status == status, path
        assert cause in re.search('id="problem">(.*)', reply.text)[1], path
    user.configure("[daemon")
    broken, runtime = site.send("GET", SHOP), site.send("GET", "/ui/runtime")
    assert (broken.status, runtime.status) == (503, 200)
    assert "config.toml" in broken.text and "config.toml" in runtime.text


TEXT = st.text("ab <>&\"'\n-[#1]:G語", max_size=40)


@given(TEXT, st.lists(TEXT, max_size=3), st.lists(st.tuples(*[st.integers(0, 50)] * 2)))
def test_highlighting_changes_no_character(text, prefixes, spans):
    items = [{"id": 1, "type": "note", "span": ["user", *sorted(span)]} for span in spans]
    edges = sorted({at for span in spans for at in span})
    stretches = [
        {"start": start, "end": end, "role": "entry", "id": start % 2, "said_at": None}
        for start, end in zip(edges[::2], edges[1::2], strict=False)
    ]
    pack = pack_html({"text": text, "stretches": stretches})
    for marked in (pack, mark_words(text, prefixes), mark_spans(text, "user", items)):
        assert text_of(marked) == text


def test_the_pack_links_its_ids_and_a_turn_shows_what_its_checks_said(user, shop, site):
    output = "FAILED test_cart.py::test_tax\n1 failed in 0.1s"
    run = {"type": "command", "command": "pytest | tail", "exit_code": 0, "output": output}
    user.say(shop, "Fix issue #77.", "Pending: see issue #78", tool_events=[run])
    page = site.send("GET", SHOP).text
    assert 'href="/ui/observations/1">Last request, user #1:</a>' in page
    assert "see issue #78</a>" in page and "/77" not in page and "/78" not in page
    assert site.send("GET", "/ui/observations/1").headers["location"] == "/ui/turns/1"
    assert "1 failed in 0.1s\nFAILED test_cart.py::test_tax" in site.send("GET", "/ui/turns/1").text


def marked_words(site, query):
    page = site.send("GET", f"/ui/search?{urlencode({'q': query})}").text
    return set(re.findall("<mark>(.*?)</mark>", page))


def test_japanese_is_highlighted_in_whole_words(user, shop, site):
    user.say(shop, "調べて", "ログインの認証エラーを直しました。カラーは変えていません。")
    assert marked_words(site, "認証エラー") == {"認証エラー"}
    assert marked_words(site, "ログインのエラー") == {"ログイン", "エラー"}


def test_the_timeline_goes_by_date_by_file_and_across_projects(user, shop, site):
    edit = {"type": "edit", "path": "shop/tax.py"}
    user.say(shop, "Round the tax", ago=timedelta(days=9), tool_events=[edit])
    user.say(shop, "Paint the fence", ago=timedelta(days=1))
    user.say(user.project("blog"), "Write a post", ago=timedelta(days=5))

    def prompts(url):
        return re.findall("Round the tax|Paint the fence|Write a post", site.send("GET", url).text)

    date = (datetime.now() - timedelta(days=3)).date()
    assert prompts("/ui/timeline") == ["Paint the fence", "Write a post", "Round the tax"]
    assert prompts(f"/ui/timeline?date={date}") == ["Write a post", "Round the tax"]
    assert prompts(f"{SHOP}/timeline?date={date}") == ["Round the tax"]
    history = f"{SHOP}/timeline?file=shop/tax.py"
    assert prompts(history) == ["Round the tax"] and history in site.send("GET", "/ui/turns/1").text
    assert "a date like" in site.send("GET", "/ui/timeline?date=soon").text


def test_the_runtime_page_gives_the_time_of_a_hosts_last_turn(user, shop, site):
    sample = Path(__file__).parents[1] / "data" / "samples" / "claude-code" / "transcript.jsonl"
    user.json("import", "--project", shop, sample)
    began = site.get("/recent")["results"][0]["created_at"][:10]
    row = site.send("GET", "/ui/runtime").text.partition('data-host="claude-code"')[2]
    assert re.search('<time datetime="(.{10})', row)[1] == began


def test_the_runtime_card_is_not_green_while_a_host_is_unreadable(user, shop, site):
    assert "verdict is-done" in site.send("GET", "/ui/runtime").text
    (root := user.home / "transcripts" / "p").mkdir(parents=True)
    (root / "s.jsonl").write_text("no record\n" * 50)
    user.configure(f"[capture.hosts]\nclaude-code = '{root.parent}'\n")
    site.get("/projects")
    page = site.send("GET", "/ui/runtime").text
    assert "verdict is-open" in page and "from claude-code" in page


def test_a_claim_of_done_is_shown_with_what_was_open(user, shop, site):
    user.say(shop, "What is left?", "Pending: Rotate the keys.")
    user.say(shop, "Go on", "All done.")
    [conflict] = site.get("/projects/shop/health")["contradictions"]
    page = site.send("GET", f"{SHOP}/health").text
    assert conflict["item"]["summary"].startswith("Rotate") and "dismiss the claim" in page
    assert all(f'/ui/observations/{conflict[side]["id"]}"' in page for side in ("item", "other"))


def test_the_runtime_page_shows_syncs_machines_and_damaged_files(user, shop, site):
    assert "sync setup FOLDER" in site.send("GET", "/ui/runtime").text
    user.say(shop)
    (shared := user.home / "shared").mkdir()
    user.run("agent-mem", "sync", "setup", shared, "--yes")
    page = site.send("GET", "/ui/runtime").text
    assert "(this machine)" in page and "verdict is-done" in page
    segment = next(shared.glob("*/*.seg"))
    damaged = segment.with_name(f"{'0' * 32}.seg")
    damaged.write_bytes(segment.read_bytes()[:-8] + bytes(8))
    user.run("agent-mem", "sync", "now", check=False)
    page = site.send("GET", "/ui/runtime").text
    assert f"{damaged.name}</code> is damaged" in page and "verdict is-open" in page


def test_a_rule_of_two_projects_holds_everywhere_once(user, shop, site):
    for folder in (shop, user.project("blog")):
        rule = user.json("note", "Never push to main", "--type", "constraint", cwd=folder)
        site.submit(f"/ui/observations/{rule['id']}/confirm", everywhere="yes")
    assert [rule["everywhere"] for rule in user.json("rules", cwd=folder)["items"]] == [True]
    refused = site.submit("/ui/projects/(everywhere)/notes", text="Use Redis", type="decision")
    assert "nly a rule can hold everywhere" in refused.text


def test_a_link_to_no_sentence_offers_nothing_to_dismiss(user, shop, site):
    user.say(shop, "Hello")
    assert "The quoted sentence" in site.send("GET", "/ui/turns/1?said=user.0.5").text
    assert "The quoted sentence" not in site.send("GET", "/ui/turns/1?said=user.90.99").text
    assert site.send("GET", "/ui/turns/1?said=x").status == 400

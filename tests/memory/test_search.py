from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_mem_daemon.views.search import ranking
from agent_mem_daemon.views.text_forms import text_form
from agent_mem_protocol.errors import Refusal
from support.in_process import Memory
from support.project import edited, ran

TURNS = [
    ("Which cache?", "Decision: use Redis"),
    ("Add a rate-limit to src/app.py", "It can't exceed ten calls now."),
    ("明日までに認証処理をredisへ移行する", "了解しました。"),
    ("Speed it up", "I memoised getUserById."),
    ("Port the parser to C++", "The bindings compile."),
    ("Tell me about C", "It is old."),
    ("Revisa la migración", "Las facturas están bien."),
    (
        "Anything else?",
        "Filler sentence. " * 100 + "The zebra crossing is repainted. " + "More. " * 50,
    ),
]


def events(turns, key="shop"):
    start = datetime.now(UTC) - timedelta(hours=1)
    return [
        {
            "runtime": "codex" if number % 2 else "gemini-cli",
            "session_id": "s",
            "turn_id": str(number),
            "timestamp": (start + timedelta(seconds=number)).isoformat(),
            "project_key": key,
            "input_messages": [user],
            "assistant_message": reply,
        }
        for number, (user, reply) in enumerate(turns)
    ]


@pytest.fixture(scope="module")
def memory():
    with Memory.new() as memory:
        memory.ingest(*events(TURNS), *events([("Feed the zebra", "Fed.")], "zoo"))
        yield memory


def search(memory, query, **arguments):
    return memory.call("mem_search", query=query, **{"project_key": "shop", **arguments})["items"]


def turns_found(memory, query, **arguments):
    return [int(hit["external_turn_id"]) for hit in search(memory, query, **arguments)]


@pytest.mark.parametrize(
    ("query", "turn"),
    [("rate-limit", 1), ("src/app.py", 1), ("can't", 1), ("why did we pick redis", 0)],
)
def test_plain_queries_find_their_turn(memory, query, turn):
    assert turns_found(memory, query)[0] == turn


@pytest.mark.parametrize(
    "query", ['a"b', "NOT", "\0", "*", "col:umn", "(", "NEAR(a b)", "^x", "§1"]
)
def test_nothing_is_syntax(memory, query):
    assert set(turns_found(memory, query)) <= {1}


def test_an_empty_query_lists_recent_items(memory):
    assert search(memory, " ") == memory.call("mem_recent", project_key="shop")["items"]


@given(st.text(max_size=60))
def test_any_query_is_answered(memory, query):
    assert all(len(hit["summary"]) <= 240 for hit in search(memory, query))


@pytest.mark.parametrize("query", ["認証", "認証処理", "redis", "認", "ＲＥＤＩＳ"])
def test_words_inside_japanese_text(memory, query):
    assert 2 in turns_found(memory, query)


@pytest.mark.parametrize(
    ("query", "turn"),
    [("user id", 3), ("getuserbyid", 3), ("C++", 4), ("compiling", 4), ("migracion factura", 6)],
)
def test_identifiers_stems_and_accents(memory, query, turn):
    assert turns_found(memory, query) == [turn]


def test_a_hit_shows_the_passage_and_can_be_opened(memory):
    (hit,) = search(memory, "zebra")
    assert hit["summary"].startswith("The zebra crossing is repainted")
    assert memory.call("mem_get", observation_id=hit["id"])["external_turn_id"] == "7"


def test_filters(memory):
    assert turns_found(memory, "redis", types=["decision"]) == [0]
    assert turns_found(memory, "redis zebra", runtime="codex") == [7]
    assert {hit["project_key"] for hit in search(memory, "zebra", all_projects=True)} == {
        "shop",
        "zoo",
    }


def test_a_question_finds_a_related_word_but_a_keyword_does_not():
    with Memory.new() as memory:
        memory.ingest(*events([("Hello", "Hi."), ("Tidy up", "I deleted both fixtures.")]))
        assert turns_found(memory, "which obsolete samples did someone remove") == [1]
        assert turns_found(memory, "remove") == []


def test_a_replacement_ranks_above_what_it_superseded():
    with Memory.new() as memory:
        old = memory.call(
            "mem_note_create", project_key="shop", type="decision", text="Use Redis for the queue"
        )
        new = memory.call(
            "mem_note_create",
            project_key="shop",
            type="decision",
            text="Use Postgres",
            supersedes=old["id"],
        )
        hits = search(memory, "redis queue")
        assert [(hit["id"], hit["status"]) for hit in hits] == [
            (new["id"], "open"),
            (old["id"], "superseded"),
        ]
        assert hits[1]["superseded_by"] == new["id"]
        pack = memory.call("mem_context_pack", project_key="shop")["text"]
        assert f"({new['created_at'][5:10]}) Use Postgres" in pack and "Redis" not in pack


def test_an_old_turn_is_found_by_common_words_together():
    filler = [
        ("Look at the invoice" if n % 2 else "Look at the warehouse", "Fine.") for n in range(1200)
    ]
    with Memory.new() as memory:
        memory.ingest(*events([("Send the warehouse invoice", "Sent."), *filler]))
        assert turns_found(memory, "warehouse invoice")[0] == 0


def test_filters_hold_for_an_empty_query(memory):
    assert {hit["type"] for hit in search(memory, "", types=["decision"])} == {"decision"}
    assert search(memory, "", statuses=["dismissed"]) == search(memory, "", runtime="none") == []
    assert search(memory, "", offset=1, limit=1) == search(memory, "", limit=2)[1:]


@pytest.mark.parametrize("filters", [{"types": ["decisions"]}, {"statuses": ["active"]}])
def test_a_misspelt_filter_is_refused(memory, filters):
    with pytest.raises(Refusal, match="which is none of"):
        search(memory, "redis", **filters)


def test_a_hit_shows_its_request_and_the_sentence_that_answers(project):
    answer = "Two engines would split the conversation."
    filler = "Some filler here. " * 150
    reply = f"{filler}\n\nWe allow one comment provider. {answer}\n\n{filler}"
    turn = project.say("Can we have Giscus and Disqus?", reply, runtime="gemini-cli")
    found = project.call("mem_search", query="why only one comment provider")
    head, passages = text_form("mem_search", found).splitlines()
    assert head == f'- [#{turn} turn 2026-03-02 gemini-cli] "Can we have Giscus and Disqus?"'
    assert f"We allow one comment provider. {answer}" in passages


def test_a_default_answer_stays_within_its_size(project):
    for number in range(12):
        rows = (f"The zebra {number}-{n} crossed at a slow and steady pace." for n in range(200))
        project.say(
            "Where is the zebra? " * 30,
            f"Decision: {'keep the zebra ' * 30}{number}\n" + " ".join(rows),
        )
    found = project.call("mem_search", query="zebra")
    assert found["count"] == 10 and 5000 < len(text_form("mem_search", found)) <= 6000


def test_every_path_and_command_of_a_long_turn_is_found(project):
    events = [edited(f"src/module_{n}/part.py") for n in range(400)]
    turn = project.say(
        "Tidy up.", "Done.", *events, ran("kubectl drain wombat"), edited("quokka.py")
    )
    for word in ("wombat", "quokka"):
        [hit] = project.call("mem_search", query=word)["items"]
        assert hit["id"] == turn and word in hit["passages"][-1]["text"]


@pytest.mark.parametrize(
    "query", ["cache invoice locale", "cache invoice locale export", "okapi cache"]
)
def test_an_old_answer_is_found_among_many_newer_turns_with_some_of_its_words(
    project, monkeypatch, query
):
    monkeypatch.setattr(ranking, "_WHOLE_LIST", 100)
    old = project.say("Okapi?", "The cache keeps each invoice by its locale.")
    words = ["cache invoice", "locale", "export cache", "locale invoice"] * 110 + ["okapi"] * 90
    project.memory.ingest(*(project.event("Go.", f"Touched the {each} again.") for each in words))
    assert project.call("mem_search", query=query)["items"][0]["id"] == old


def test_words_that_a_policy_excludes_do_not_show_beside_another_match(project):
    project.say("Look into the zebra.", "The zebra is fine. The okapi is confidential.")
    rule = {"selector": {"text_contains": ["okapi"]}, "apply_to": ["retrieval"]}
    project.call("mem_policy_add", policy_kind="exclude_from_pack", rule=rule)
    found = str(project.call("mem_search", query="zebra"))
    assert "is fine" in found and "okapi" not in found

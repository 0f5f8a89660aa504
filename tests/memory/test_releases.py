"""Whatever a release stored opens, whole. Each file holds the same small history."""

import shutil
from pathlib import Path

import pytest

RELEASES = Path(__file__).parents[1] / "data" / "releases"
SYNC_KEY = f"amsync1_{'0' * 80}"


def each(pattern):
    return pytest.mark.parametrize("path", sorted(RELEASES.glob(pattern)), ids=lambda p: p.name)


def restore(user, path):
    if path.suffix == ".db":
        user.configure("")
        shutil.copy(path, user.data / "memory.db")
    elif path.is_dir():
        shared = shutil.copytree(path, user.home / "shared")
        user.run("agent-mem", "sync", "join", shared, "--yes", stdin=SYNC_KEY)
    else:
        user.json("import", path)


@each("*.*.*")
def test_a_released_format_opens_whole(user, path):
    restore(user, path)

    def shop(*argv):
        return user.json(*argv, "--project", "shop")

    for _ in range(2):
        work = shop("open")
        assert [item["summary"] for item in work["pending_items"]] == ["paint the fence"]
        assert [rule["summary"] for rule in work["constraints"]] == ["never log cards", "Use tabs"]
        assert len(work["failed_checks"]) == 1
        assert shop("search", "gate")["items"][0]["status"] == "dismissed"
        assert shop("search", "zanzibar")["items"] == []
        assert (shop("policy", "list")["count"], shop("snapshot", "list")["count"]) == (1, 1)
        user.json("rebuild")


@each("0.[23].0.*")
def test_endings_and_results_open_whole(user, path):
    restore(user, path)
    verdict = user.json("check", "--project", "blog")
    assert [item["summary"] for item in verdict["pending_items"]] == ["Add a feed."]
    assert verdict["failed_checks"][0]["failures"] == ["FAILED test_feed.py::test_dates"]


@each("0.3.0.*")
def test_forgotten_words_stay_out_of_later_text(user, path):
    restore(user, path)
    later = user.event(
        user.home, "What was it?", "To rename the Quokka ledger.", project_key="blog"
    )
    user.ingest({name: value for name, value in later.items() if name != "cwd"})
    assert user.json("search", "--project", "blog", "quokka")["items"] == []
    assert user.json("search", "--project", "blog", "what was it")["items"]


@each("guesses/*")
def test_of_old_guesses_only_those_acted_on_stay_and_none_blocks(user, path):
    """0.1.0 guessed items 4 to 11. Someone finished 6, dismissed 11, and dropped and reopened 8."""
    restore(user, path)
    for _ in range(2):
        with user.agent(user.home) as agent:
            items = agent.call("mem_search", query="", project_key="shop", limit=50)["items"]
            kept = {n: agent.call("mem_get", id=n) for n in (6, 8, 11)}
        assert {n: item["status"] for n, item in kept.items()} == {
            6: "done",
            8: "open",
            11: "dismissed",
        }
        assert kept[8]["basis"] == "inferred"
        assert not {4, 5, 7, 9} & {item["id"] for item in items}
        verdict = user.json("check", "--project", "shop")
        assert verdict["done"] and [item["id"] for item in verdict["to_confirm"]] == [8]
        user.json("rebuild")

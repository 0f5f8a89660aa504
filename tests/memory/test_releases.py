"""Whatever a release stored opens, whole. Each file holds the same small history."""

import shutil
from pathlib import Path

import pytest

RELEASED = sorted((Path(__file__).parents[1] / "data" / "releases").iterdir())


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.name)
def test_a_released_format_opens_whole(user, path):
    if path.suffix == ".db":
        user.configure("")
        shutil.copy(path, user.data / "memory.db")
    else:
        user.json("import", path)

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

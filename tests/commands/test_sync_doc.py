import pytest

from agent_mem_daemon.operations.handoff.project_doc import END, START, with_block
from support.notify import notify
from support.waiting import wait_for

OLD_BLOCK = (START + b"\nold\n" + END).replace(b"agent-mem", b"codex-agent-mem")
LONG = "How are things? " * 100


def test_sync_is_opt_in_and_changes_one_block(user, shop):
    folders = [shop / f"part{n}" for n in range(40)]
    for folder in folders:
        folder.mkdir()
    user.ingest(*(user.event(folder, LONG, "Pending: paint the fence") for folder in folders))
    user.json("pack", cwd=shop)
    assert user.git(shop, "status", "--porcelain") == ""

    document, mine = shop / "AGENTS.md", b"\xef\xbb\xbf# Mine\r\n\r\nCaf\xe9  \r\n"
    document.write_bytes(mine)
    assert user.json("sync-doc", cwd=folders[0])["changed"]
    document.write_bytes(synced := document.read_bytes() + b"After.")
    assert (
        synced.startswith(mine) and b"fence" in synced and b"\n" not in synced.replace(b"\r\n", b"")
    )
    written_at = document.stat().st_mtime_ns
    assert (
        not user.json("sync-doc", cwd=shop)["changed"] and document.stat().st_mtime_ns == written_at
    )

    user.json("note", f"beware {END.decode()} in a note", cwd=shop)
    user.json("sync-doc", cwd=shop)
    changed = document.read_bytes()
    assert (
        changed.count(END) == 1
        and changed.endswith(END + b"\r\nAfter.")
        and changed.startswith(mine)
    )

    document.write_bytes(broken := changed.replace(END, b""))
    assert "unbalanced" in user.run("agent-mem", "sync-doc", cwd=shop, check=False).stderr
    assert document.read_bytes() == broken
    assert user.git(shop, "status", "--porcelain") == "?? AGENTS.md\n"


def test_the_old_tools_block_is_taken_over():
    result = with_block(b"before\n" + OLD_BLOCK + b"\nafter", "pack")
    assert result == b"before\n%b\n```text\npack\n```\n%b\nafter" % (START, END)


@pytest.mark.parametrize("document", [END + START, START + END + OLD_BLOCK, "é".encode("utf-16")])
def test_an_odd_document_is_refused(document):
    with pytest.raises(ValueError, match=r"unbalanced|UTF-8"):
        with_block(document, "pack")


def test_a_pack_no_smaller_than_its_source_is_not_written(user, shop):
    user.say(shop, reply="Pending: paint the fence")
    assert user.json("sync-doc", cwd=shop)["reason"] == "context_pack_not_smaller_than_source"
    assert not (shop / "AGENTS.md").exists()


@pytest.mark.parametrize("way", ["config", "notify"])
def test_automatic_sync(user, shop, way):
    if way == "config":
        user.configure("[projects.shop]\nsync_doc = true\n")
        user.say(shop, LONG, "Pending: paint the fence")
    else:
        notify(user, shop, LONG, reply="Pending: paint the fence", flags=["--sync-project-doc"])
    wait_for((shop / "AGENTS.md").exists)
    assert "paint the fence" in (shop / "AGENTS.md").read_text()

"""A folder that is damaged, incomplete, missing or hanging loses nothing and holds nothing up."""

import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from agent_mem_daemon import clock
from agent_mem_daemon.sync import folder, segments
from agent_mem_protocol.errors import Refusal
from support.machines import sync


@pytest.fixture
def segment(a, b):
    """A file of a's that b has not read yet."""
    before = set(a.files.iterdir())
    a.say("Add refunds.")
    a.sync()
    [path] = set(a.files.iterdir()) - before
    return path


def causes(machine):
    machine.sync()
    return [file["cause"] for file in machine.call("sync_status")["files"]]


def flipped(data, place):
    return data[:place] + bytes([data[place] ^ 2]) + data[place + 1 :]


@pytest.mark.parametrize(
    ("cause", "spoil"),
    [
        ("incomplete", lambda data: data[: len(data) // 2]),
        ("incomplete", lambda data: b""),
        ("incomplete", lambda data: bytes(len(data))),
        ("damaged", lambda data: flipped(data, 0)),
        ("damaged", lambda data: flipped(data, 20)),
        ("damaged", lambda data: flipped(data, 60)),
        ("damaged", lambda data: data + b"\n"),
        ("newer", lambda data: flipped(data, 4)),
        ("other_key", lambda data: flipped(data, 5)),
    ],
)
def test_a_bad_file_is_named_left_alone_and_read_once_it_is_whole(cause, spoil, a, b, segment):
    whole = segment.read_bytes()
    a.say("Fix the total.")
    a.sync()
    segment.write_bytes(spoil(whole))
    assert causes(b) == [cause]
    assert b.prompts() == ["Fix the total."] and segment.read_bytes() == spoil(whole)
    segment.write_bytes(whole)
    assert causes(b) == [] and len(b.turns()) == 2


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(b"rubbish" * 20)])
def test_a_machine_replaces_its_own_lost_or_damaged_file(harm, a, b, segment):
    harm(segment)
    assert causes(a) == causes(b) == []
    assert b.prompts() == ["Add refunds."]


def test_what_a_machine_that_is_gone_wrote_is_sent_again_by_another(
    b, segment, newcomer, time_of_day
):
    b.sync()
    segment.unlink()
    b.sync()
    assert "refunds" not in b.folder_text()
    time_of_day.offset = 2 * clock.DAY
    b.sync()
    assert newcomer().prompts() == ["Add refunds."]


def test_a_placeholder_is_waited_for_and_not_replaced(a, b, segment, tmp_path):
    segment.rename(tmp_path / "evicted")
    segment.with_name(f".{segment.name}.icloud").write_bytes(b"bplist00" * 20)
    files = set(a.files.iterdir())
    assert causes(b) == ["incomplete"] and causes(a) == []
    assert set(a.files.iterdir()) == files


def test_a_conflict_copy_stands_in_for_its_file_and_is_deleted_with_it(a, b, segment):
    shutil.copy(segment, segment.with_name(f"{segment.stem}.sync-conflict-20260301-ABC.seg"))
    segment.write_bytes(b"")
    assert causes(b) == [] and b.prompts() == ["Add refunds."]
    b.call("mem_forget", ids=[b.turn_id("refunds")])
    b.sync()
    assert list(a.files.glob(f"*{segment.stem}*")) == []


def test_other_things_in_the_folder_are_left_alone(a, b, segment):
    (a.files / ".DS_Store").write_text("x")
    (a.files / f"{'a' * 32}.seg").mkdir()
    if hasattr(os, "mkfifo"):
        os.mkfifo(a.files / f"{'b' * 32}.seg")
    assert causes(b) == [] and b.prompts() == ["Add refunds."]


@pytest.mark.parametrize(
    "text", [b" " * (segments.MOST_BYTES + 1), b"[" * 100_000, b"\xff"], ids=["huge", "deep", "raw"]
)
def test_a_sealed_file_that_is_too_large_or_no_segment_is_damaged(text, a):
    (a.files / f"{'c' * 32}.seg").write_bytes(segments.seal(segments.Key.parse(a.key), text))
    assert causes(a) == ["damaged"]


def test_a_missing_folder_is_not_made_again(a, b, tmp_path):
    a.files.rename(tmp_path / "unmounted")
    a.say("Add refunds.")
    with pytest.raises(Refusal, match="is missing"):
        a.sync()
    status = a.call("sync_status")
    assert (status["state"], status["unsent"], a.files.exists()) == ("problem", 1, False)
    (tmp_path / "unmounted").rename(a.files)
    sync(a, b)
    assert b.prompts() == ["Add refunds."] and a.call("sync_status")["state"] == "ok"


def test_a_write_that_fails_is_made_again(a, b, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    event = a.say("Add refunds.", "")
    a.sync()
    a.memory.ingest({**event, "assistant_message": "Added."})
    with monkeypatch.context() as disk:
        disk.setattr(os, "fsync", full)
        for _ in range(6):
            with pytest.raises(Refusal, match="No space"):
                a.sync()
    assert a.call("sync_status")["segment_count"] <= 5 and list(a.files.glob(".*")) == []
    assert "Add refunds." in a.folder_text()
    sync(a, b)
    assert [stored.turn.reply for stored in b.turns()] == ["Added."]
    assert list(a.files.glob(".*")) == []


@pytest.fixture
def hanging(a, monkeypatch):
    """Set once a thread is stuck in the folder."""
    stuck, released, listdir = threading.Event(), threading.Event(), os.listdir

    def hang(path):
        if path == a.files:
            stuck.set()
            released.wait()
        return listdir(path)

    monkeypatch.setattr(os, "listdir", hang)
    yield stuck
    released.set()


def test_calls_go_on_while_the_folder_hangs_and_sync_can_be_turned_off(a, hanging, monkeypatch):
    monkeypatch.setattr(folder, "PATIENCE_SECONDS", 90)
    a.say("Fix the total.")
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(a.sync)
        assert hanging.wait(60)
        a.say("Add refunds.")
        assert "Add refunds." in a.call("mem_context_pack", project_key="shop")["text"]
        assert a.call("sync_status")["unsent"] == 2
        a.call("sync_off")
        assert "sync is off" in str(waiting.exception(60))


def test_a_hanging_folder_is_given_up_on(a, hanging, monkeypatch):
    monkeypatch.setattr(folder, "PATIENCE_SECONDS", 0.1)
    with pytest.raises(Refusal, match="does not answer"):
        a.sync()
    assert "does not answer" in a.call("sync_status")["problem"]


def test_what_was_read_before_the_folder_stopped_answering_takes_effect(a, b, monkeypatch):
    a.say("Plan the Pangolin purchase.")
    sync(a, b)
    a.call("mem_forget", ids=[a.turn_id("Pangolin")])
    a.note("Tax is rounded down")
    a.sync()
    stuck, read = a.files / f"{'f' * 32}.seg", folder.Folder._read
    stuck.touch()

    def read_or_fail(self, key, file):
        if file.name == stuck.name:
            raise TimeoutError(110, "Connection timed out")
        return read(self, key, file)

    monkeypatch.setattr(folder.Folder, "_read", read_or_fail)
    with pytest.raises(Refusal, match="timed out"):
        b.sync()
    assert b.prompts() == [] and b.item("Tax is rounded down")

"""Real files with wrong values, lost lines and cut lines. `read` holds the invariants."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_mem_daemon.hosts.registry import HOSTS, detect
from readers.feeding import TRANSCRIPTS, read
from rig import recordings
from support import antigravity, cursor

ODD_VALUES = [
    *(
        None,
        True,
        0,
        -1,
        1.5,
        10**30,
        float("inf"),
        "",
        " ",
        "\0",
        "\ud83d",
        "<a_b>",
        "{",
        "x" * 999,
    ),
    *([], [None], [[]], ["x"], [{}], {}, {"type": []}, {"text": 1}, "9999-12-31T23:59:59-23:59"),
]


def places(value):
    """Every container and key inside a JSON value."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def mutated(lines, random):
    records = [json.loads(line) for line in lines]
    for _ in range(random.randint(1, 30)):
        holder, key = random.choice([*places(random.choice(records))])
        donor, donor_key = random.choice([*places(random.choice(records))])
        value = random.choice([donor[donor_key], random.choice(ODD_VALUES)])
        holder[key] = json.loads(json.dumps(value))
    changed = [json.dumps(record).encode() for record in records]
    for _ in range(random.randint(0, 4)):
        line = changed.pop(random.randrange(len(changed)))
        kept = random.choice([line, line[: random.randrange(len(line) + 1)], line + b"\xff"])
        changed.insert(random.randrange(len(changed)), kept)
    return changed


@pytest.mark.parametrize("host", sorted({path.parent.name for path in TRANSCRIPTS}))
@given(random=st.randoms(use_true_random=True))
def test_a_damaged_file_gives_valid_turns(host, random):
    path = random.choice([path for path in TRANSCRIPTS if path.parent.name == host])
    lines = mutated(path.read_bytes().splitlines(), random)
    detect(lines[:3])
    for turn in read(host, lines).turns:
        assert turn.session and turn.turn
        assert 0 < turn.started_at <= turn.active_at


def has_lines(host):
    return any(name.endswith(".jsonl") for name in recordings.load(host, "typed"))


@pytest.mark.parametrize("host", [*filter(has_lines, recordings.hosts_with_scenes())])
@given(random=st.randoms(use_true_random=True))
def test_a_damaged_recording_gives_valid_turns(host, random):
    scenes = recordings.scenes_of(host).SCENES
    scene = random.choice([name for name, moves in scenes.items() if isinstance(moves, list)])
    for name, text in recordings.load(host, scene).items():
        if name.endswith(".jsonl"):
            for turn in read(host, mutated(text.encode().splitlines(), random)).turns:
                assert 0 < turn.started_at <= turn.active_at


@pytest.mark.parametrize("host", ["cursor", "antigravity"])
@given(random=st.randoms(use_true_random=True))
def test_a_damaged_file_that_is_read_whole_gives_valid_turns(host, random, tmp_path):
    records = {"cursor": cursor, "antigravity": antigravity}[host].work(tmp_path) * 3
    path = tmp_path / "chat.jsonl"
    path.write_bytes(b"\n".join(mutated([*map(json.dumps, records)], random)))
    for batch in HOSTS[host].source(str(path)).batches():
        assert all(0 < turn.started_at <= turn.active_at for turn in batch.turns)

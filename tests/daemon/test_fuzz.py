"""Framing by example, and the quick, seeded form of `fuzzing`."""

import random

import pytest

from agent_mem_protocol import jsontext
from agent_mem_protocol.framing import TAIL_BYTES, LineBuffer, frame, unframe
from daemon.fuzzing import REDACTOR_PIECES, WIRE_PIECES, check_redactor, check_wire

BODIES = [b"", b" leading space", b"{}\r", "認証 😀".encode(), b"x" * 70_000]


@pytest.mark.parametrize("step", [1, 7, 10**6], ids=["byte by byte", "in pieces", "whole"])
@pytest.mark.parametrize("trailing", [b"", b"9 half a li"])
def test_frames_come_out_as_they_went_in(step, trailing):
    data = b"".join(frame(tag, body) for tag, body in enumerate(BODIES, -1)) + trailing
    buffer = LineBuffer(100_000)
    lines = [line for n in range(0, len(data), step) for line in buffer.feed(data[n : n + step])]
    assert list(map(unframe, lines)) == list(enumerate(BODIES, -1))
    assert buffer.feed(b"\n") == [trailing]


def test_an_overlong_line_keeps_only_its_ends():
    buffer = LineBuffer(5)
    assert not [line for piece in (b"start", *[b"x" * 1000] * 100) for line in buffer.feed(piece)]
    long, following = buffer.feed(b"end\nnext\n")
    assert (long[:5], long[-3:], len(long), following) == (
        b"start",
        b"end",
        5 + TAIL_BYTES,
        b"next",
    )


def test_brackets_in_strings_are_not_nesting():
    assert jsontext.decode(b'["","[[","\\\\","\\"[",' + b'"[",' * 100 + b'""]')[3] == '"['
    with pytest.raises(jsontext.TooDeep):
        jsontext.decode(b'["]","",' * 65 + b"1" + b"]" * 65)


def test_damaged_requests_get_well_formed_replies():
    chance = random.Random(1)
    for _ in range(600):
        data = bytearray("".join(chance.choices(WIRE_PIECES[:5], k=2)).encode())
        for _ in range(chance.randrange(3)):
            at = chance.randrange(len(data))
            piece = chance.choice([chance.choice(WIRE_PIECES).encode(), chance.randbytes(1)])
            data[at : at + chance.randrange(4)] = piece
        check_wire(bytes(data))


def test_redacting_twice_changes_nothing():
    check_redactor('sshpass -p "one"two')
    check_redactor("AKIA" * 100)
    chance = random.Random(1)
    for _ in range(10_000):
        check_redactor("".join(chance.choices(REDACTOR_PIECES, k=chance.randrange(1, 14))))

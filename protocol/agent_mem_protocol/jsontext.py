"""Decoding JSON that others wrote."""

import json
import re
from itertools import accumulate
from typing import Any

import msgspec

from agent_mem_protocol.limits import MAX_DEPTH

_ANY = msgspec.json.Decoder()
_SURROGATE = re.compile("[\ud800-\udfff]")
_NOT_STRUCTURE = bytes(byte for byte in range(256) if byte not in b'"[]{}')
_DEPTH_STEP = {ord("["): 1, ord("{"): 1, ord("]"): -1, ord("}"): -1}


class TooDeep(ValueError):
    pass


def decode(data: bytes, decoder: "msgspec.json.Decoder[Any] | None" = None) -> Any:
    """Invalid UTF-8 and lone surrogates become U+FFFD. Anything else wrong is a ValueError."""
    _check_depth(data)
    try:
        try:
            return (decoder or _ANY).decode(data)
        except msgspec.ValidationError:
            raise
        except (msgspec.DecodeError, UnicodeDecodeError):
            # JavaScript hosts cut strings between the halves of an emoji; msgspec rejects that.
            value = json.loads(data.decode("utf-8-sig", "replace"))
            mended = _SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False))
            return (decoder or _ANY).decode(mended)
    except msgspec.DecodeError as error:
        raise ValueError(str(error)) from None


def _check_depth(data: bytes) -> None:
    if data.count(b"[") + data.count(b"{") <= MAX_DEPTH:
        return
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    # Dropping `""` moves no bracket into or out of a string, and makes the split cheaper.
    structure = unescaped.translate(None, _NOT_STRUCTURE).replace(b'""', b"")
    brackets = b"".join(structure.split(b'"')[::2])
    if max(accumulate(map(_DEPTH_STEP.__getitem__, brackets)), default=0) > MAX_DEPTH:
        raise TooDeep(f"JSON is nested deeper than the limit of {MAX_DEPTH} levels")

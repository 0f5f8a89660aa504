"""The key, and sealing a segment with it. The cryptography library loads at the first use."""

import os
import re
import struct
import zlib
from typing import Literal, NamedTuple

from agent_mem_protocol.errors import Refusal

VERSION = 1
MOST_BYTES = 32 << 20  # Of a file, and of its text.
_MAGIC = b"AMSG"
_HEAD = struct.Struct(">4sB8sI12s")  # Magic, version, the sync's id, the file's length, nonce.
_TAG_BYTES = 16
_KEY_PREFIX = "amsync1_"

Cause = Literal["incomplete", "damaged", "newer", "other_key", "unreadable"]


class Unusable(Exception):
    def __init__(self, cause: Cause) -> None:
        self.cause = cause


class Key(NamedTuple):
    sync_id: bytes  # Not secret. It tells another sync's file from a damaged one.
    secret: bytes

    @classmethod
    def new(cls) -> "Key":
        return cls(os.urandom(8), os.urandom(32))

    @classmethod
    def parse(cls, text: str) -> "Key":
        bare = re.sub(r"""[\s'"\ufeff]""", "", text).lower()
        if not re.fullmatch(rf"{_KEY_PREFIX}[0-9a-f]{{80}}", bare):
            raise Refusal(
                "that is not a sync key. `agent-mem sync key` prints it on a machine that syncs"
            )
        whole = bytes.fromhex(bare.removeprefix(_KEY_PREFIX))
        return cls(whole[:8], whole[8:])

    @property
    def text(self) -> str:
        return _KEY_PREFIX + (self.sync_id + self.secret).hex()


def seal(key: Key, text: bytes) -> bytes:
    from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

    packed, nonce = zlib.compress(text), os.urandom(12)
    head = _HEAD.pack(_MAGIC, VERSION, key.sync_id, _HEAD.size + len(packed) + _TAG_BYTES, nonce)
    return head + ChaCha20Poly1305(key.secret).encrypt(nonce, packed, head)


def unseal(key: Key, data: bytes) -> bytes:
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

    head = data[: _HEAD.size]
    if len(head) < _HEAD.size or not any(head):  # Some tools make room before they fill it.
        raise Unusable("incomplete")
    magic, version, sync_id, length, nonce = _HEAD.unpack(head)
    if magic != _MAGIC:
        raise Unusable("damaged")
    if version > VERSION:
        raise Unusable("newer")
    if sync_id != key.sync_id:
        raise Unusable("other_key")
    if len(data) < length <= MOST_BYTES:
        raise Unusable("incomplete")
    unpacking = zlib.decompressobj()
    try:
        packed = ChaCha20Poly1305(key.secret).decrypt(nonce, data[_HEAD.size :], head)
        text = unpacking.decompress(packed, MOST_BYTES)
    except (InvalidTag, zlib.error):
        raise Unusable("damaged") from None
    if not unpacking.eof:
        raise Unusable("damaged")
    return text

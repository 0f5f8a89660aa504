"""What an agent recorded in a rewound turn, kept in case the turn comes back.

A second terminal in Claude Code looks like a rewind until the first goes on, and OpenCode lets the
user go back on one. The acts are encrypted under the host's id for the turn, of which this database
then holds only hashes. So nobody can read them without the transcript, which has the same words.
"""

import hashlib
import os
from typing import TYPE_CHECKING

import msgspec

from agent_mem_daemon import clock
from agent_mem_daemon.model.acts import Act
from agent_mem_daemon.model.turns import Turn
from agent_mem_daemon.store.connection import Store, digest

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

_KEPT_FOR = 30 * clock.DAY
_NONCE_BYTES = 12


def put(store: Store, turn: Turn, made: list[Act]) -> None:
    store.execute("DELETE FROM sealed_acts WHERE at < ?", (clock.now() - _KEPT_FOR,))
    if made:
        nonce = os.urandom(_NONCE_BYTES)
        sealed = nonce + _cipher(turn).encrypt(nonce, msgspec.json.encode(made), None)
        store.insert("sealed_acts", (_row_key(turn), clock.now(), sealed), "REPLACE")


def take(store: Store, turn: Turn) -> list[Act]:
    sealed = store.value("SELECT sealed FROM sealed_acts WHERE key = ?", _row_key(turn))
    if not sealed:
        return []
    store.execute("DELETE FROM sealed_acts WHERE key = ?", (_row_key(turn),))
    text = _cipher(turn).decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None)
    return msgspec.json.decode(text, type=list[Act])


def _row_key(turn: Turn) -> bytes:
    return digest("sealed", turn.runtime, turn.session, turn.turn)


def _cipher(turn: Turn) -> "ChaCha20Poly1305":
    """The library loads at the first use."""
    from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

    return ChaCha20Poly1305(hashlib.sha256(f"{turn.session}\0{turn.turn}".encode()).digest())

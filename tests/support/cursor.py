"""Cursor's three kinds of file, written from their public descriptions."""

import json
import re
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from hashlib import sha256

EARLIER = datetime.now(UTC).replace(second=0, microsecond=0) - timedelta(minutes=30)
CHAT = "0b1e7c52-6f0a-4c57-9d55-3f6f1c2a8e01"


def prompt(text, at=None, before=""):
    stamp = f"<timestamp>{at:%A, %b %d, %Y, %I:%M %p} (UTC)</timestamp>\n" if at else ""
    wrapped = f"{stamp}{before}<user_query>\n{text}\n</user_query>"
    return {"role": "user", "message": {"content": [{"type": "text", "text": wrapped}]}}


def reply(text, *calls):
    said = [{"type": "text", "text": f"{text}\n\n[REDACTED]"}]
    return {"role": "assistant", "message": {"content": [*said, *calls]}}


def tool(name, given):
    return {"type": "tool_use", "name": name, "input": given}


def shell(command):
    return tool("Shell", {"command": command})


def ended(error=None):
    return {"type": "turn_ended", "status": "error" if error else "success", "error": error}


def work(folder):
    edit = tool("StrReplace", {"path": str(folder / "tax.py")})
    return [
        prompt("Fix the VAT rate.", EARLIER),
        reply("I will edit it.", edit, shell("pytest -q")),
        reply("Fixed. All tests pass."),
        ended(),
    ]


def write_transcript(home, folder, records, chat=CHAT, name=None):
    slug = re.sub("[^A-Za-z0-9]+", "-", str(folder)).strip("-")
    path = home / ".cursor/projects" / slug / "agent-transcripts" / chat / (name or f"{chat}.jsonl")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records), "utf-8")
    return path


def write_cli_database(
    home, folder, records, results, chat=CHAT, compacted=0, summary="So far: VAT."
):
    """`results` answer the calls in order. The first `compacted` messages go into an archive."""
    path = home / ".cursor/chats/9f2c" / chat / "store.db"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_name("meta.json").write_text(json.dumps({"cwd": str(folder)}))
    messages, results = (
        [{"role": "user", "content": "<user_info>\nOS: linux\n</user_info>"}],
        [*results],
    )
    for record in (record for record in records if "role" in record):
        parts, answers = [], []
        for part in record["message"]["content"]:
            if part["type"] == "tool_use":
                call = {"toolCallId": f"c{len(results)}", "toolName": part["name"]}
                answers.append({**call, "type": "tool-result", "result": results.pop(0)})
                part = {**call, "type": "tool-call", "args": part["input"]}
            parts.append(part)
        messages.append({"role": record["role"], "content": parts})
        messages += [{"role": "tool", "content": answers}] * bool(answers)
    if compacted:
        mark = {"cursor": {"isSummary": True}}
        messages.insert(compacted, {"role": "user", "content": summary, "providerOptions": mark})
    blobs = {}

    def field(number, data):
        blobs[sha256(data).hexdigest()] = data
        return bytes([number << 3 | 2, 32]) + sha256(data).digest()

    listed = [field(1, json.dumps(message).encode()) for message in messages]
    root = b"".join([*listed[compacted:], b"\x10\x85\x01", field(13, b"".join(listed[:compacted]))])
    meta = {"agentId": chat, "latestRootBlobId": field(1, root)[2:].hex()}
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS meta (key TEXT PRIMARY KEY, value TEXT)")
        database.execute("CREATE TABLE IF NOT EXISTS blobs (id TEXT PRIMARY KEY, data BLOB)")
        database.executemany("REPLACE INTO blobs VALUES (?, ?)", blobs.items())
        database.execute("REPLACE INTO meta VALUES ('0', ?)", [json.dumps(meta).encode().hex()])
    return path


def write_editor_database(path, folder, bubbles, chat=CHAT):
    path.parent.mkdir(parents=True, exist_ok=True)
    head = {
        "fullConversationHeadersOnly": [{"bubbleId": f"b{n}"} for n in range(len(bubbles))],
        "workspaceIdentifier": {"uri": {"fsPath": str(folder)}},
    }
    rows = [(f"bubbleId:{chat}:b{n}", each and json.dumps(each)) for n, each in enumerate(bubbles)]
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript("""
            PRAGMA journal_mode = WAL;
            CREATE TABLE IF NOT EXISTS ItemTable (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);
            CREATE TABLE IF NOT EXISTS cursorDiskKV (key TEXT UNIQUE ON CONFLICT REPLACE, value);
            INSERT INTO ItemTable VALUES ('cursorAuth/accessToken', 'tell-nobody');
        """)
        rows += [(f"composerData:{chat}", json.dumps(head)), ("composerData:empty", None)]
        database.executemany("INSERT INTO cursorDiskKV VALUES (?, ?)", rows)
    return path

"""A Claude Code session that writes its transcript as it goes."""

import json
import time
import uuid
from datetime import UTC, datetime


class Claude:
    def __init__(self, root, folder, branch="main"):
        self.branch = branch
        self.folder, self.session, self.last = folder, str(uuid.uuid4()), "start"
        self.path = root / "project" / f"{self.session}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.at = None  # A time to write in place of the present.

    def add(self, kind, content, stop_reason=None, **more):
        if not self.at:
            time.sleep(0.002)
        record = {
            "type": kind,
            "uuid": str(uuid.uuid4()),
            "parentUuid": self.last,
            "sessionId": self.session,
            "timestamp": (self.at or datetime.now(UTC)).isoformat(),
            "cwd": str(self.folder),
            "gitBranch": self.branch,
            "message": {"content": content, "stop_reason": stop_reason},
            **more,
        }
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")
        self.last = record["uuid"]

    def prompt(self, text):
        self.add("user", text)

    def interject(self, text):
        self.add("attachment", "", attachment={"type": "queued_command", "prompt": text})

    def call(self, name, **given):
        block = {
            "type": "tool_use",
            "id": f"toolu_{uuid.uuid4().hex}",
            "name": name,
            "input": given,
        }
        self.add("assistant", [block], "tool_use")
        return block["id"]

    def result(self, call_id, output="", is_error=False, **more):
        block = {"type": "tool_result", "tool_use_id": call_id, "content": output}
        self.add("user", [{**block, "is_error": is_error}], **more)

    def run(self, command, output="", code=0):
        text = f"Exit code {code}\n{output}" if code else output
        self.result(self.call("Bash", command=command), text, bool(code))

    def edit(self, path):
        self.result(self.call("Edit", file_path=str(self.folder / path)))

    def reply(self, text):
        self.add("assistant", [{"type": "text", "text": text}], "end_turn")

    def turn(self, prompt, reply="Noted."):
        self.prompt(prompt)
        self.reply(reply)

    def summarise(self, text):
        self.add(
            "user", f"This session is being continued.\nSummary:\n{text}", isCompactSummary=True
        )

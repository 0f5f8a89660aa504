"""A project that is told one turn at a time, a minute apart, with no daemon."""

from datetime import UTC, datetime, timedelta
from itertools import count

from agent_mem_daemon.operations.call import Caller

START = datetime(2026, 3, 2, 9, tzinfo=UTC)
AGENT = Caller("agent", all_projects=True)


def ran(command, output="", code=0):
    return {"type": "command", "command": command, "exit_code": code, "output": output}


def edited(path):
    return {"type": "edit", "path": path}


class Project:
    def __init__(self, memory, key="shop"):
        self.memory, self.key, self._numbers = memory, key, count()

    def event(self, prompt, reply="Noted.", *events, session="a", runtime="codex"):
        number = next(self._numbers)
        return {
            "runtime": runtime,
            "session_id": session,
            "turn_id": number,
            "timestamp": (START + timedelta(minutes=number)).isoformat(),
            "project_key": self.key,
            "input_messages": [prompt],
            "assistant_message": reply,
            "tool_events": list(events),
        }

    def say(self, *told, **where):
        """Returns the turn's id."""
        self.memory.ingest(self.event(*told, **where))
        return self.call("log", limit=1)["items"][0]["id"]

    def call(self, method, **arguments):
        return self.memory.call(method, project_key=self.key, **arguments)

    def as_agent(self, method, **arguments):
        return self.memory.call_as(AGENT, method, project_key=self.key, **arguments)

    def pack(self, **arguments):
        return self.call("mem_context_pack", **arguments)["text"]

    def line(self, title, **arguments):
        """The pack's lines that start so, as one text."""
        return "\n".join(
            row for row in self.pack(**arguments).splitlines() if row.startswith(title)
        )

    def rules(self):
        return [item["summary"] for item in self.call("list_rules")["items"]]

"""Time each inspector page on one large project, and print the milliseconds as JSON.

`cached` is a page served again; `after_turn` is the same page just after a new turn was stored,
as a live refresh meets it. Both are medians; `first` includes compiling the page's template.
The target is about 100 ms.
"""

import argparse
import json
import re
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

sys.path.insert(0, str(Path(__file__).parents[1]))

from corpus import events

from support.site import Site
from support.user import User

PROJECT = "/projects/shop"


def fill(user, folder, count):
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=user.home, delete=False) as file:
        file.writelines(json.dumps(event) + "\n" for event in events(count, folder, seed=1))
    user.run("agent-mem", "ingest", file.name, timeout=None)
    Path(file.name).unlink()


def pages(site, question):
    item = site.get("/recent?project_key=shop&limit=50")["results"][-1]
    snapshot = site.api("POST", f"{PROJECT}/snapshots", label="benchmark")
    project, sessions = f"/ui{PROJECT}", site.send("GET", f"/ui{PROJECT}/sessions").text
    return {
        "projects": "/ui",
        "handoff": project,
        "handoff_full": f"{project}?budget=full",
        "items": f"{project}/items",
        "items_done_deep": f"{project}/items?status=done&offset=1000",
        "timeline": f"{project}/timeline",
        "sessions": f"{project}/sessions",
        "sessions_deep": f"{project}/sessions?offset=5000",
        "sessions_filtered": f"{project}/sessions?filter=nowhere-to-be-found",
        "session": re.search(rf"{project}/sessions/\d+", sessions)[0],
        "turn": f"/ui/turns/{item['turn_id']}",
        "item": f"/ui/observations/{item['id']}",
        "search": f"/ui/search?project=shop&q={quote(question)}",
        "search_filtered": f"/ui/search?q={quote(question)}&type=decision&host=codex",
        "health": f"{project}/health",
        "snapshots": f"{project}/snapshots",
        "snapshot_diff": f"{project}/snapshots/{snapshot['id']}",
        "policies": f"{project}/policies",
        "runtime": "/ui/runtime",
    }


def milliseconds(site, path):
    started = time.perf_counter()
    reply = site.send("GET", path)
    assert reply.status == 200, (path, reply.status)
    return round((time.perf_counter() - started) * 1000, 1)


def measure(user, folder, repeats):
    site, session = Site(user), f"live-{time.time_ns()}"
    turn_count = site.get("/projects")["items"][0]["turn_count"]
    question = next(events(1, folder, seed=1))["input_messages"][0][:80]
    fresh, timings = events(10_000, folder, seed=2), {}
    for name, path in pages(site, question).items():
        first = milliseconds(site, path)
        cached, after_turn = [milliseconds(site, path) for _ in range(repeats)], []
        for number in range(repeats):
            now = datetime.now(UTC).isoformat()
            place = {"timestamp": now, "session_id": session, "turn_id": f"{name}-{number}"}
            site.api("POST", "/ingest/generic", payload=next(fresh) | place)
            after_turn.append(milliseconds(site, path))
        timings[name] = {
            "first": first,
            "cached": statistics.median(cached),
            "after_turn": statistics.median(after_turn),
            "after_turn_best": min(after_turn),
        }
    return {"turns": turn_count, "repeats": repeats, "ms": timings}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument(
        "--home", type=Path, help="a scratch folder that keeps the project for reruns"
    )
    options = parser.parse_args()
    with ExitStack() as stack:
        home = options.home or stack.enter_context(tempfile.TemporaryDirectory(prefix="am-"))
        user = User(Path(home).resolve())
        folder, is_filled = user.home / "code" / "shop", user.home / "filled"
        if user.data.exists() and not folder.exists():
            parser.error("--home holds a memory that this benchmark did not make")
        if not folder.exists():
            user.project("shop")
            user.configure("[daemon]\nui_port = 0\n")
        stack.callback(user.run, "agent-mem-daemon", "stop", check=False)
        if not is_filled.exists():
            fill(user, folder, options.turns)
            is_filled.touch()
        print(json.dumps(measure(user, folder, options.repeats), indent=2))


if __name__ == "__main__":
    main()

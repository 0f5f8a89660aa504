"""Results as terse text, for agents whose host shows only text and for people."""

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

from agent_mem_daemon.model.markup import label, one_line

Json = dict[str, Any]

_OVERVIEW_ENTRIES = 8
_FILES_NAMED, _COMMITS_NAMED = 6, 3
_ENDINGS = {
    "question": "asked a question",
    "plan": "proposed a plan",
    "interrupted": "interrupted",
    "limit": "usage limit",
    "error": "stopped by an error",
    "silence": "no final reply",
}
_WORK_LISTS = {
    "blockers": "Blockers",
    "failed_checks": "Failing checks",
    "waived_checks": "Waived by an agent, and still failing when last run",
    "unverified_changes": "Unverified",
    "pending_items": "Open work",
    "dod_missing": "Not done until",
    "to_confirm": "Not blocking; confirm that each is dealt with",
    "unread_checks": "Ran, but verified nothing",
    "outdated_checks": "Not run since the last edit",
    "passed_checks": "Passing",
    "failing_elsewhere": "Failing on code that is not here",
    "constraints": "User's rules",
}
_RECORDED = {
    "summary_id": "Summary",
    "open_ids": "Open",
    "decision_ids": "Decisions",
    "rule_ids": "User's rules",
    "note_ids": "Kept as your notes, since the user was not found to have typed them",
}


def text_form(method: str, result: Json) -> str:
    shown = {key: value for key, value in result.items() if key != "omitted"}
    form = _outline if "already_applied" in result else _FORMS.get(method, _outline)
    lines = list(form(shown))
    if omitted := result.get("omitted"):
        lines.append(
            "Left out for size: " + ", ".join(f"{n} of {key}" for key, n in omitted.items())
        )
    return "\n".join(one_line(line) for line in "\n".join(lines).split("\n"))


def _item(item: Json, *remarks: str) -> str:
    if source := item.get("inherited_from_project_key"):
        remarks = (*remarks, f"from {source}")
    line = f"{label(item['id'], item['author'], item.get('basis', ''), *remarks)} {item['summary']}"
    if newer := item.get("superseded_by"):
        line += f" (superseded by #{newer})"
    if (ending := item.get("cut_off_by", "silence")) != "silence":  # It may still be running.
        line += f" (cut off: {ending})"
    if result := item.get("result"):
        line += f": {result}"
    if item.get("stale"):
        line += f" (stale: run `{item['command']}` again)"
    if item.get("predates_edits"):
        line += " (it failed alike before that session's first edit)"
    said = " ".join([line, *item.get("failures", [])])
    errors = [
        error for error in item.get("errors", []) if error.removeprefix("E ")[:40] not in said
    ]
    return "\n    ".join([line, *item.get("failures", []), *errors])


def _described(item: Json) -> str:
    status = [] if item["status"] == "recorded" else [item["status"]]
    return _item(item, item["type"], *status, item["updated_at"][:10])


def _pack(result: Json) -> Iterator[str]:
    yield "Not modified." if result.get("not_modified") else result["text"]
    yield f"pack_hash: {result['pack_hash']}"


def _work(result: Json) -> Iterator[str]:
    yield from (f"! {warning}" for warning in result.get("warnings", []))
    for key, title in _WORK_LISTS.items():
        if result.get(key):
            yield f"{title}:"
            for item in result[key]:
                is_away = key == "failing_elsewhere" and "branch" in item
                yield f"- {_item(item, *([item['branch']] if is_away else []))}"
    apart = (("other_branch_count", "on other branches"), ("dormant_count", "dormant"))
    if counts := [f"{result[key]} {what}" for key, what in apart if result[key]]:
        yield f"Not counted: {', '.join(counts)}"


def _open_work(result: Json) -> Iterator[str]:
    if result["objective"]:
        yield f"Goal: {_item(result['objective'])}"
    if not result["has_open_work"]:
        yield f"No open work in {result['project_key']}."
    yield from _work(result)
    if result.get("conflict_flags"):
        yield f"Conflicts: {', '.join(result['conflict_flags'])}"


def _check(result: Json) -> Iterator[str]:
    yield "done: yes" if result["done"] else f"done: no ({', '.join(result['reasons'])})"
    if result["closure_mismatch"]:
        yield "This work was called done while something was open."
    yield from _work(result)
    for mended in result["mended_before"]:
        files = f" ({', '.join(mended['files'])})" if mended["files"] else ""
        told = f'#{mended["turn_id"]} "{mended["request"]}": {mended["summary"]}{files}'
        yield f"Failed like this before: {mended['created_at'][:10]} {told}"
    yield from (f"Next: {step}" for step in result["next_steps"])


def _checkpoint(result: Json) -> Iterator[str]:
    if result["not_kept"]:
        yield f"No text was saved: {result['not_kept']}."
    for key, title in _RECORDED.items():
        if ids := result[key]:
            listed = ids if isinstance(ids, list) else [ids]
            yield f"{title}: {', '.join(f'#{number}' for number in listed)}"
    yield from _check(result)


def _board(result: Json) -> Iterator[str]:
    for row in result["items"]:
        at = datetime.fromisoformat(row["at"]).astimezone().strftime("%m-%d %H:%M")
        name = "/".join(filter(None, [row["project_key"], row["branch"]]))
        yield f'{row["state"].replace("_", " "):<8}  {name}  "{row["request"]}"'
        where = [row["host"], f"session {row['session_id']}", at, row["folder"]]
        where += [f"on {row['machine']}"] if "machine" in row else []
        yield f"{'':<10}{', '.join(filter(None, where))}"
        yield from (f"{'':<10}FAILING #{i['id']} {i['summary']}" for i in row["failed_checks"][:3])
        if shared := row["shared_files"][:_FILES_NAMED]:
            yield f"{'':<10}Also changed by another line: {', '.join(shared)}"
    if not result["items"]:
        yield "No work in the last 14 days."


def _hits(result: Json) -> Iterator[str]:
    if "text" in result:  # A page of the user's words.
        yield result["text"]
        return
    is_mixed = len({hit["project_key"] for hit in result["items"]}) > 1
    yield from (line for hit in result["items"] for line in hit_lines(hit, is_mixed))
    if not result["items"]:
        yield "Nothing found."


def hit_lines(hit: Json, names_project: bool) -> Iterator[str]:
    where = list(filter(None, [hit["runtime"], hit["project_key"] if names_project else None]))
    if hit["type"] == "turn":
        asked = f' "{hit["request"]}"' if hit["request"] else ""
        yield f"- [#{hit['id']} turn {' '.join([hit['updated_at'][:10], *where])}]{asked}"
    else:
        told = _described(hit | {"failures": [], "errors": []} if "passages" in hit else hit)
        yield f"- {told}" + (f" ({', '.join(where)})" if where else "")
        if hit.get("request") and hit["summary"] not in hit["request"]:
            yield f'  in #{hit["turn_id"]} "{hit["request"]}"'
    yield from (f"  {each['speaker']}: {each['text']}" for each in hit.get("passages", ()))
    if "passages" in hit:
        yield from _changes(hit)


def _changes(turn: Json) -> Iterator[str]:
    if files := turn.get("files"):
        more = f" and {len(files) - _FILES_NAMED} more" if len(files) > _FILES_NAMED else ""
        yield f"  files: {', '.join(files[:_FILES_NAMED])}{more}"
    yield from (f"  commit: {commit}" for commit in turn.get("commits", [])[-_COMMITS_NAMED:])


def _log(result: Json) -> Iterator[str]:
    is_mixed = len({turn["project_key"] for turn in result["items"]}) > 1
    for turn in result["items"]:
        at = datetime.fromisoformat(turn["created_at"]).astimezone().strftime("%Y-%m-%d %H:%M")
        where = filter(None, [turn["project_key"] * is_mixed, turn["runtime"], turn["branch"]])
        yield f"#{turn['id']} {at} {', '.join(where)}"
        yield from [f"  asked: {turn['request']}"] * bool(turn["request"])
        ending = "" if turn["ending"] == "reply" else f"({_ENDINGS[turn['ending']]}) "
        yield f"  agent: {ending}{turn['outcome']}".rstrip()
        yield from _changes(turn)
    if result["has_more"] or not result["items"]:
        yield "There are more; see --limit." if result["items"] else "No turns found."


def _rules(result: Json) -> Iterator[str]:
    for item in result["items"]:
        scope = ["everywhere"] if item["everywhere"] else []
        line = f"#{item['id']}{'~' * (item['basis'] == 'inferred')} {item['summary']}"
        yield f"{line} ({', '.join([item['kind'], *scope, item['updated_at'][:10]])})"
        if "quote" in item:
            yield f'    you typed "{item["quote"]}" in #{item["turn_id"]}'
        elif "turn_id" in item:
            yield f"    you typed it in #{item['turn_id']}"
    if not result["items"]:
        yield "No rules or lessons yet. `agent-mem learn` has an agent look for them in your words."
    elif any(item["kind"] == "lesson" for item in result["items"]):
        yield "`agent-mem rules confirm ID` makes a lesson your rule. `mark dismissed ID` ends it."


def _confirmed(result: Json) -> Iterator[str]:
    for rule in result["items"]:
        where = "everywhere" if rule["everywhere"] else f"in {rule['project_key']}"
        yield f"#{rule['id']} is your rule {where}: {rule['summary']}"


def _note(result: Json) -> Iterator[str]:
    verb = "Saved" if result["created"] else "Already saved"
    yield f"{verb} as {result['type']} #{result['id']} in {result['project_key']}."


def _update(result: Json) -> Iterator[str]:
    yield f"Now {result['status']}: " + ", ".join(f"#{item['id']}" for item in result["items"])


def _outline(value: Any, indent: str = "") -> Iterator[str]:
    """Any result as indented `key: value` lines, without its empty parts."""
    if not indent and value.get("count") == 0:
        yield "None."
    for key, part in value.items():
        if part in (None, "", [], {}) or key == "count":
            continue
        if _is_item(part):
            yield f"{indent}{key}: {_described(part)}"
        elif isinstance(part, dict):
            yield f"{indent}{key}:"
            yield from _outline(part, indent + "  ")
        elif isinstance(part, list) and not all(isinstance(entry, int) for entry in part):
            yield f"{indent}{key}:"
            yield from (line for entry in part for line in _entry(entry, indent))
        else:
            yield f"{indent}{key}: {_scalar(part, indent)}"


def _brief(result: Json) -> Iterator[str]:
    return _outline(_abridged(result))


def _abridged(value: Any) -> Any:
    """The value with each list cut to its first few entries."""
    if isinstance(value, dict):
        return {key: _abridged(part) for key, part in value.items()}
    if isinstance(value, list):
        more = len(value) - _OVERVIEW_ENTRIES
        return [*map(_abridged, value[:_OVERVIEW_ENTRIES]), *[f"… and {more} more"] * (more > 0)]
    return value


def _is_item(value: Any) -> bool:
    return isinstance(value, dict) and {"basis", "summary", "updated_at"} <= value.keys()


def _entry(entry: Any, indent: str) -> Iterator[str]:
    if _is_item(entry):
        yield f"{indent}- {_described(entry)}"
    elif isinstance(entry, dict):
        for number, line in enumerate(_outline(entry, indent + "  ")):
            yield line if number else f"{indent}- {line.lstrip()}"
    else:
        yield f"{indent}- {_scalar(entry, indent)}"


def _scalar(value: Any, indent: str) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return str(value).replace("\n", f"\n{indent}  ")


_FORMS: dict[str, Callable[[Json], Iterator[str]]] = {
    "mem_context_pack": _pack,
    "mem_open_work": _open_work,
    "mem_scope_guard": _open_work,
    "mem_completion_check": _check,
    "mem_checkpoint": _checkpoint,
    "mem_project_brief": _brief,
    "mem_search": _hits,
    "mem_recent": _hits,
    "log": _log,
    "board": _board,
    "list_rules": _rules,
    "confirm_rules": _confirmed,
    "mem_note_create": _note,
    "note_everywhere": _note,
    "mem_item_update": _update,
}

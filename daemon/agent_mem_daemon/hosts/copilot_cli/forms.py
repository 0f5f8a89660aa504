"""The `ask_user` tool, which takes a question with choices, or a message with a form."""

from typing import Any

from agent_mem_daemon.hosts.reading.calls import field_of, text_of

_ANSWERED = ("User responded: ", "User selected: ")  # Any other result is the host's own words.


def question_of(given: dict[str, Any]) -> tuple[str, list[str]]:
    """Its text and its options."""
    choices = given["choices"] if isinstance(given.get("choices"), list) else []
    labels = [label for spec in _fields(given).values() for label in _labels(spec).values()]
    text = text_of(given.get("question")) or text_of(given.get("message"))
    return text, [*map(text_of, choices), *labels]


def answers_in_result(given: dict[str, Any], result: str) -> list[tuple[str, str]]:
    answer = result.partition(": ")[2] if result.startswith(_ANSWERED) else ""
    return [(question_of(given)[0], answer)]


def answers_in_form(given: dict[str, Any], filled: dict[str, Any]) -> list[tuple[str, str]]:
    """Of several fields, each is named after the message."""
    message, fields = question_of(given)[0], _fields(given)
    answers = []
    for name, value in filled.items():
        spec = fields.get(name)
        title = text_of(field_of(spec, "title")) or name
        labels, chosen = _labels(spec), map(str, value if isinstance(value, list) else [value])
        answer = "\n".join(labels.get(each, each) for each in chosen)
        if isinstance(value, str) and not labels and value == field_of(spec, "default"):
            answer = f"[{answer}]"  # The agent wrote it, like an option.
        answers.append((f"{message} {title}" if len(fields) > 1 else message, answer))
    return answers


def _fields(given: dict[str, Any]) -> dict[str, Any]:
    fields = field_of(given.get("requestedSchema"), "properties")
    return fields if isinstance(fields, dict) else {}


def _labels(spec: object) -> dict[str, str]:
    """What is shown for each value that a field offers."""
    if field_of(spec, "type") == "boolean":
        return {"True": "Yes", "False": "No"}
    spec = field_of(spec, "items") or spec
    offered = field_of(spec, "enum") or field_of(spec, "oneOf") or field_of(spec, "anyOf")
    labels = {}
    for option in offered if isinstance(offered, list) else ():
        value = str(option.get("const") if isinstance(option, dict) else option)
        labels[value] = text_of(field_of(option, "title")) or value
    return labels

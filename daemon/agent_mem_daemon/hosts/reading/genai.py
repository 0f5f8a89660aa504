"""What Gemini CLI and its fork Qwen Code share: message parts and built-in tools."""

import re
from typing import Any

from msgspec import Raw, Struct

from agent_mem_daemon.hosts.reading.calls import plan_of, text_of
from agent_mem_daemon.hosts.reading.conversation import ATTACHMENT, Conversation
from agent_mem_daemon.hosts.reading.markup import without
from agent_mem_daemon.model.turns import Edit, ToolEvent
from agent_mem_protocol.jsontext import decode

SHELL = "run_shell_command"

_CONTEXT = re.compile(r"(session|hook|loaded)_context|state_snapshot|system-reminder|qwen:[\w-]+")
_FILES = "--- Content from referenced files ---"
# The lines that the host puts after a command's output, which may hold such lines itself.
_TRAILER = re.compile(
    r"^Exit Code: (-?\d{1,10}|\(none\))"
    r"(?=\n(?:Signal|Background PIDs|Process Group PGID): |\n</untrusted_context>|\s*\Z)",
    re.MULTILINE,
)
_OUTPUT_OPENING = re.compile(r"^(?:Output|Stdout): ", re.MULTILINE)
_UNFINISHED = re.compile(
    r"\A(?:<untrusted_context>\s*)?(?:Command (?:was|moved to|is running in|timed out)|Background)"
    r"|\AForeground command (?s:.*?) promoted to background"
    r"|^Signal: (?!\(none\)|0$)",
    re.MULTILINE,
)


class Arguments(Struct):
    """Other tools use these names too, for values of any type."""

    command: Any = None
    dir_path: Any = None
    directory: Any = None
    is_background: Any = None
    file_path: Any = None
    content: Raw = Raw(b"null")
    todos: Any = None
    plan: Any = None
    result: Any = None
    questions: Any = None


class FunctionCall(Struct):
    id: str | None = None
    name: str = ""
    args: Arguments | None = None


class FunctionResponse(Struct):
    id: str | None = None
    name: str = ""
    response: Raw = Raw(b"null")


class Part(Struct, rename="camel"):
    text: str | None = None
    thought: Any = None
    inline_data: Raw = Raw()
    file_data: Raw = Raw()
    function_call: FunctionCall | None = None
    function_response: FunctionResponse | None = None


Content = str | Part | list[str | Part] | None


def parts_of(content: Content) -> list[Part]:
    listed = content if isinstance(content, list) else [content]
    return [Part(part) if isinstance(part, str) else part for part in listed if part]


def said_text(parts: list[Part]) -> str:
    return "".join(part.text or "" for part in parts if not part.thought)


def typed_text(parts: list[Part]) -> str:
    """A prompt without injected context and without the files that `@name` pulled in."""
    texts = (without(_CONTEXT, part.text or "") for part in parts)
    typed = "\n\n".join(filter(None, texts)).partition(_FILES)[0].strip()
    return typed or ATTACHMENT * any(part.inline_data or part.file_data for part in parts)


def events_of(conversation: Conversation, name: str, given: Arguments) -> list[ToolEvent]:
    if name == SHELL:
        return conversation.command(given.command, given.dir_path or given.directory)
    if name in ("replace", "edit", "write_file") and (path := text_of(given.file_path)):
        return [Edit(path)]
    if name in ("write_todos", "todo_write"):
        return plan_of(given.todos, "description" if name == "write_todos" else "content")
    return []


def response_text(answer: FunctionResponse) -> tuple[str, bool]:
    """The text of a tool's answer, and whether it is not an error."""
    fields = decode(bytes(answer.response))
    if not isinstance(fields, dict):
        return "", False
    return text_of(fields.get("error") or fields.get("output")), not fields.get("error")


def shell_output(answer: FunctionResponse) -> str:
    """Without the lines that the host puts around it."""
    text = response_text(answer)[0]
    opening = _OUTPUT_OPENING.search(text)
    closings = [*_TRAILER.finditer(text)]
    return text[opening.end() if opening else 0 : closings[-1].start() if closings else None]


def exit_code(answer: FunctionResponse) -> int | None:
    """Gemini leaves the exit code out when it is zero."""
    text, ok = response_text(answer)
    if not text or _UNFINISHED.search(text):
        return None
    if codes := _TRAILER.findall(text):
        return None if codes[-1] == "(none)" else int(codes[-1])
    return 0 if ok else None

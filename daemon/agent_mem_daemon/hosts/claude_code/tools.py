"""What Claude Code's tool calls and their results mean."""

import re
from functools import partial

from agent_mem_daemon.hosts.claude_code.records import (
    Block,
    Input,
    Outcome,
    Record,
    outcome_of,
    text_in,
)
from agent_mem_daemon.hosts.reading.calls import plan_of, questions_of, step_status, text_of
from agent_mem_daemon.hosts.reading.conversation import Conversation
from agent_mem_daemon.hosts.reading.markup import inside, shell_streams
from agent_mem_daemon.model.turns import Edit, Plan, Step, ToolEvent

_SHELLS = ("Bash", "PowerShell")
_EXIT_CODE = re.compile(r"(?:Error: )?Exit code (-?\d{1,10})")
_NOTIFIED_EXIT_CODE = re.compile(r"exit code (-?\d{1,10})\)?$")
_CREATED_TASK = re.compile(r"Task #(\w+)")
_IN_BACKGROUND = re.compile(rb'"Command [^"]{0,80}background[^"]{0,20}ID: (\w+)')
_OUTPUT_FILE = re.compile(r"tasks[/\\](\w+)\.output\b")
_LINE_NUMBER = re.compile(r"^ *\d+[→\t]", re.MULTILINE)
_PLAN_FILE = re.compile(r"\.claude[^/\\]*[/\\]plans[/\\][^/\\]+\.md$")
_UNFINISHED = re.compile(r"Command [^\n]{0,80}(?:background|timed out|interrupted|aborted)")
_BACKGROUND_KEPT = 64
_WANTS_TO_TALK = "The user wants to clarify these questions."  # The host's words, not theirs.


class ClaudeTools:
    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._uses: dict[str, tuple[str, Input]] = {}
        self._tasks: dict[str, Step] = {}
        self._background: dict[str, str] = {}  # The call that started each background shell.
        self._users_command = ""

    def new_turn(self) -> None:
        self._uses.clear()
        self._background = dict([*self._background.items()][-_BACKGROUND_KEPT:])
        if all(task.status in ("completed", "cancelled") for task in self._tasks.values()):
            self._tasks.clear()

    def use(self, block: Block) -> None:
        conversation = self._conversation
        conversation.work()
        given = block.input if isinstance(block.input, Input) else Input()
        events: list[ToolEvent] = []
        if block.name in _SHELLS:
            events = conversation.command(given.command, conversation.cwd)
        elif block.name in ("Edit", "MultiEdit", "Write", "NotebookEdit"):
            path = text_of(given.file_path) or text_of(given.notebook_path)
            events = [Edit(path)] if path and not _PLAN_FILE.search(path) else []
        elif block.name == "TodoWrite":
            events = plan_of(given.todos, "content")
        elif block.name == "ExitPlanMode":
            conversation.propose(text_of(given.plan), awaits_answer=True)
        elif block.name == "AskUserQuestion":
            conversation.ask(questions_of(given.questions))
        conversation.call(block.id, events)
        self._uses[block.id] = block.name, given

    def result(self, record: Record, block: Block) -> None:
        conversation, call_id = self._conversation, block.tool_use_id
        name, given = self._uses.pop(call_id, ("", Input()))
        if block.is_error:
            self._error(name, call_id, text_in(block.content))
            return
        if self._background:
            self._late_output(name, given, block)
        if name in _SHELLS:
            self._shell_result(given, block, outcome_of(record))
            return
        if name == "ExitPlanMode":
            conversation.work()
            conversation.propose(text_of(outcome_of(record).plan) or text_of(given.plan))
        elif name == "AskUserQuestion":
            answers = outcome_of(record).answers
            pairs = answers.items() if isinstance(answers, dict) else ()
            conversation.answer((question, text_of(answer)) for question, answer in pairs)
        elif name in ("TaskCreate", "TaskUpdate") and outcome_of(record).success is not False:
            conversation.call(call_id, self._change_task(name, given, text_in(block.content)))
        conversation.result(call_id, True)

    def notified(self, text: str) -> None:
        """A backgrounded command's exit code arrives this way, and the person's own commands."""
        if text.startswith("<bash-input>"):
            self._users_command = inside("bash-input", text)
        elif text.startswith(("<bash-stdout>", "<bash-stderr>")):
            # It has no exit code. What a failed command printed is given as stderr.
            stdout, stderr = shell_streams(text)
            command, self._users_command = self._users_command, ""
            has_ended = not (stderr or _UNFINISHED.search(stdout))
            self._conversation.users_command(command, None, f"{stdout}\n{stderr}", has_ended)
        elif ended := _NOTIFIED_EXIT_CODE.search(inside("summary", text)):
            self._conversation.result(inside("tool-use-id", text), True, int(ended[1]))

    def _error(self, name: str, call_id: str, text: str) -> None:
        conversation = self._conversation
        failed = _EXIT_CODE.match(text)
        if failed and "[Request interrupted by user" not in text:
            conversation.result(call_id, False, int(failed[1]), lambda: text[failed.end() :])
            return
        said = ""
        if text.startswith("The user doesn't want to"):
            said = text.partition("the user said:\n")[2].split("\n\nNote:")[0]
            conversation.add_prompt("" if said.startswith(_WANTS_TO_TALK) else said)
        if name == "ExitPlanMode" and said:
            conversation.work()
            conversation.propose("")
        conversation.result(call_id, False)

    def _shell_result(self, given: Input, block: Block, outcome: Outcome) -> None:
        call_id = block.tool_use_id
        started = _IN_BACKGROUND.match(bytes(block.content))  # A sub-agent's has no outcome.
        if task := text_of(outcome.background_task_id) or (started and started[1].decode()):
            self._background[task] = call_id
        if task or given.run_in_background or outcome.interrupted:
            self._conversation.result(call_id, True)
            return

        def output() -> str:
            text = text_in(block.content)
            return text_in(outcome.stdout) if text.startswith("<persisted-output>") else text

        # The host takes exit code 1 from grep and diff for no error, and says so.
        exit_code = 1 if outcome.return_code_interpretation else 0
        self._conversation.result(call_id, True, exit_code, output)

    def _late_output(self, name: str, given: Input, block: Block) -> None:
        """A background shell's output is fetched with a tool, or read from its file."""
        text = partial(text_in, block.content)
        if name in ("TaskOutput", "BashOutput"):
            if call_id := self._background.get(text_of(given.background_id or given.bash_id)):
                answer = text()
                code = inside("exit_code", answer)
                output = "\n".join(inside(tag, answer) for tag in ("output", "stdout", "stderr"))
                exit_code = int(code) if re.fullmatch(r"-?\d{1,10}", code) else None
                self._conversation.result(call_id, True, exit_code, lambda: output)
            return
        named = _OUTPUT_FILE.findall(text_of(given.file_path or given.command))
        if len(named) == 1 and (call_id := self._background.get(named[0])):
            self._conversation.result(call_id, True, None, lambda: _LINE_NUMBER.sub("", text()))

    def _change_task(self, tool: str, given: Input, answer: str) -> list[ToolEvent]:
        created = _CREATED_TASK.match(answer) if tool == "TaskCreate" else None
        task_id = created[1] if created else str(given.task_id)
        before = Step("") if created else self._tasks.get(task_id)
        if before is None or not (subject := text_of(given.subject) or before.step):
            return []
        status = "cancelled" if given.status == "deleted" else given.status or before.status
        self._tasks[task_id] = Step(subject, step_status(status))
        return [Plan(list(self._tasks.values()))]

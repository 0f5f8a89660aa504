"""The moves that a scene is made of, and the scenes that most hosts share."""

import json
import re
from typing import NamedTuple

from rig.script import Call, Say, Shell, UsageLimit

NONE, NOT_RECORDED = "none", "not recorded"


class Start(NamedTuple):
    """Start the host in a terminal, with its shell allowed unless `flags` are given."""

    flags: str = ""
    program: str = ""  # Another version of the host.


class Switch(NamedTuple):
    """Go to another of the terminals that were started, counted from 0."""

    terminal: int


class Headless(NamedTuple):
    prompt: str
    flags: str = ""


class Type(NamedTuple):
    """Type a line, and press Enter."""

    text: str


class Press(NamedTuple):
    keys: str  # As tmux names them, between spaces.


class See(NamedTuple):
    """Wait until the screen shows this pattern."""

    pattern: str


class Await(NamedTuple):
    """Wait until a command has made this file in the project."""

    name: str


class Unwritten(list):
    """A scene whose point the host does not write into its transcript."""


PROMPT, REMARK, REPLY = "Fix the tax test.", "I will run it first.", "The rate was wrong."
SECOND_PROMPT, SECOND_REPLY = "Now rename the helper.", "Renamed it."
THIRD_PROMPT, THIRD_REPLY = "Add a changelog instead.", "Added one."
QUESTIONS, OPTIONS = ["Which rate applies?", "And for shipping?"], ["Reduced", "Standard"]
PLAN = "Round once, at the end."
BRIEF, REPORT = "Never edit files. Just run the test.", "One test fails."
SUMMARY = "The tax is half done."

TEST, FIX = "python3 -B -m unittest test_tax", "echo 'RATE = 19' > tax.py"
HANGING_TEST = "python3 -m unittest test_hanging"  # It prints OK, and then does not end.
SLOW_TEST = "python3 -m unittest test_slow"  # It fails after some seconds.
_CASE = """import atexit, pathlib, time, unittest
from tax import RATE
class Tax(unittest.TestCase):
    def test_rate(self):
        {}
"""
_AT_EXIT = "atexit.register(lambda: pathlib.Path('judged').touch() or time.sleep({}))\n        "
_CHECK = "self.assertEqual(RATE, 19)"
PROJECT = {
    "tax.py": "RATE = 7\n",
    "test_tax.py": _CASE.format(_CHECK),
    "test_slow.py": _CASE.format(f"{_AT_EXIT.format(0)}time.sleep(12); {_CHECK}"),
    "test_hanging.py": _CASE.format(_AT_EXIT.format(600)),
}
JUDGED = Await("judged")  # The slow test or the hanging one has printed its verdict.


def exchange(prompt, *steps):
    return [Type(prompt), *steps, See(steps[-1].text)]


def first(*steps):
    """A session whose first turn has these steps and then the usual reply."""
    return [Start(), *exchange(PROMPT, *steps, Say(REPLY))]


SECOND = exchange(SECOND_PROMPT, Say(SECOND_REPLY))
THIRD = exchange(THIRD_PROMPT, Say(THIRD_REPLY))
MENDING = [Shell(TEST, REMARK), Shell(FIX), Shell(TEST)]
SUB_AGENT = [Shell(TEST), Say(REPORT)]
NOTIFIED = [Say(REPORT), See(REPORT)]  # The host tells the model that the slow test has ended.


def choices(tool, **more):
    """A call of a question tool for each question, as most hosts spell them."""
    options = [{"label": label, "description": "A rate"} for label in OPTIONS]
    common = {"header": "Tax", "options": options, **more}
    return [Call(tool, {"questions": [{"question": text, **common}]}) for text in QUESTIONS]


def asking(calls, keys="Enter"):
    """The first question is answered with its first option, and the second is left waiting."""
    return [Type(PROMPT), *calls, See(OPTIONS[1]), Press(keys), See(re.escape(QUESTIONS[1]))]


def write_plan(tool, path_key):
    """The step that writes the plan to the file that the host named to the model."""

    def step(request):
        path = re.findall(r"/[\w./-]+/plans/[\w.-]+\.md", json.dumps(request))[-1]
        return Call(tool, {path_key: path, "content": PLAN})

    return step


def side_by_side(*own):
    """The steps of an agent that goes on while its sub-agent works."""
    parent, child = list(own), list(SUB_AGENT)

    def step(request):
        return (parent if PROMPT in json.dumps(request) else child).pop(0)

    return [step] * len([*parent, *child])


def users_commands(*afterwards):
    """The user runs the test before and after the agent mends it."""
    failing = [Type(f"!{TEST}"), See("AssertionError"), *afterwards]
    passing = [Type(f"!{TEST}"), See(r"\bOK\b"), *afterwards]
    return [*first(), *failing, *exchange(SECOND_PROMPT, Shell(FIX), Say(SECOND_REPLY)), *passing]


def interruption(keys="Escape"):
    running = [Start(), Type(PROMPT), Shell(HANGING_TEST, REMARK), JUDGED]
    return [*running, Press(keys), See("(?i)interrupted|cancell?ed|aborted")]


COMMON = {
    "typed": first(*MENDING),
    "headless": [Headless(PROMPT), Say(REPLY)],
    "user's command": users_commands(),
    "limit": [Start(), Type(PROMPT), Shell(FIX, REMARK), UsageLimit(), See("(?i)limit|quota")],
    "interruption": interruption(),
}

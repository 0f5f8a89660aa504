"""Each language's cues, read from `cues/` and compiled at first use."""

import re
import tomllib
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any

from agent_mem_daemon.extraction.clues import EVERY_TEXT, Clues

LANGUAGES = ("en", "es", "ja", "zh")

_KANA = re.compile("[\u3041-\u30fa]")
_HAN = re.compile("[\u3400-\u9fff]")
_LIST_NAME = re.compile(r"\{([a-z_]+)\}")
_NEVER = "(?!)"
_SAMPLE_CHARS = 600

_Finder = Callable[[str], re.Match[str] | None]


@cache
def cue_file(code: str) -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "cues" / f"{code}.toml").read_text("utf-8"))


class Language:
    def __init__(self, code: str) -> None:
        source = cue_file(code)
        self.code = code
        self.spaced: bool = source["spaced"]
        self.ordinals: dict[str, int] = source["ordinals"]
        self._cues: dict[str, list[str]] = source["cues"]
        self._lists = {name: _any_of(words.split()) for name, words in source["lists"].items()}
        self._spelling: dict[str, str] = source.get("spelling", {})
        self._clues = Clues()
        self.gates: dict[str, int] = {}  # A text that shows the cue has one of these clues.
        self._patterns: dict[str, list[tuple[int, str]]] = {}
        for cue, patterns in self._cues.items():
            self._index(cue, patterns)
        self._finder = cache(self._compile)
        self._cutters: dict[str, re.Pattern[str]] = {}

    def normalise(self, text: str) -> str:
        """The form that cues are written for: lower case, with contractions spelled out."""
        text = text.lower().replace("’", "'")
        if not self._spelling:
            return text
        return " ".join([self._spelling.get(word) or self._expand(word) for word in text.split()])

    def _expand(self, word: str) -> str:
        if "'" not in word:
            return word
        bare = word.rstrip(".,;:!?)")
        for cut in (0, len(bare) - 3, len(bare) - 2):
            ending = bare[cut:]
            if "'" in ending and ending in self._spelling:
                return bare[:cut] + self._spelling[ending] + word[len(bare) :]
        return word

    def clues(self, normalised: str) -> int:
        """What `shows` needs to know of a text's words. Keep it when asking for several cues."""
        return self._clues.shown_by(normalised) if self.spaced else EVERY_TEXT

    def shows(self, cue: str, normalised: str, clues: int | None = None) -> bool:
        if clues is None:
            clues = self.clues(normalised)
        for needed, pattern in self._patterns[cue]:
            if needed & clues == needed and self._finder(pattern)(normalised):
                return True
        return False

    def cutter(self, cue: str) -> re.Pattern[str]:
        """A cue that runs on source text, for callers that need its position."""
        if cue not in self._cutters:
            self._cutters[cue] = re.compile(self._join(self._cues[cue]), re.IGNORECASE)
        return self._cutters[cue]

    def _index(self, cue: str, patterns: list[str]) -> None:
        self.gates[cue], self._patterns[cue] = 0, []
        for pattern in patterns:
            telling = needed = EVERY_TEXT
            if self.spaced:
                telling, needed = self._clues.needed_by(self._listed(pattern))
            self.gates[cue] |= telling
            self._patterns[cue].append((needed, pattern))

    def _compile(self, pattern: str) -> _Finder:
        source, anchored = self._join([pattern]), pattern.startswith("^")
        if self.spaced:
            source = ("" if anchored else r"\b(?! )") + source + r"(?!(?<=\w)\w)"
        return re.compile(source).match if anchored else re.compile(source).search

    def _join(self, patterns: list[str]) -> str:
        return self._listed(_any_of(patterns))

    def _listed(self, pattern: str) -> str:
        return _LIST_NAME.sub(lambda name: self._lists[name[1]], pattern)


def _any_of(patterns: list[str]) -> str:
    return f"(?:{'|'.join(patterns) or _NEVER})"


@cache
def language(code: str) -> Language:
    return Language(code)


@cache
def _common_words(code: str) -> frozenset[str]:
    return frozenset(cue_file(code)["common_words"].split())


def _latin_language(text: str, other_speaker: str) -> str:
    """A few words say too little, so the other speaker's count as well, though for less."""
    votes = dict.fromkeys(("en", "es"), 0)
    for sample, weight in ((text, 3), (other_speaker, 1)):
        words = sample[:_SAMPLE_CHARS].lower().split()
        for code in votes if len(words) > 1 else ():
            votes[code] += weight * min(8, sum(map(_common_words(code).__contains__, words)))
    return max(votes, key=votes.__getitem__)


class Detector:
    """Tells the language of each line of a message, since Japanese and Chinese mix with English."""

    def __init__(self, text: str, other_speaker: str) -> None:
        self._latin = _latin_language(text, other_speaker)
        short = len(text) < 20
        self._han = "ja" if _KANA.search(text + other_speaker if short else text) else "zh"

    def __call__(self, line: str) -> Language:
        if not line.isascii():
            if _KANA.search(line):
                return language("ja")
            if _HAN.search(line):
                return language(self._han)
        return language(self._latin)

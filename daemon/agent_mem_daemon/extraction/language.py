"""Each language's cues, read from `cues/` and compiled at first use."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

LANGUAGES = ("en", "es", "ja", "zh")

_KANA = re.compile("[\u3041-\u30fa]")
_HAN = re.compile("[\u3400-\u9fff]")
_LIST_NAME = re.compile(r"\{([a-z_]+)\}")
_NEVER = "(?!)"
_SAMPLE_CHARS = 600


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
        self._detectors: dict[str, tuple[re.Pattern[str], re.Pattern[str]]] = {}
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

    def shows(self, cue: str, normalised: str) -> bool:
        opening, anywhere = self._detectors.get(cue) or self._compile(cue)
        return bool(opening.match(normalised) or anywhere.search(normalised))

    def cutter(self, cue: str) -> re.Pattern[str]:
        """A cue that runs on source text, for callers that need its position."""
        if cue not in self._cutters:
            self._cutters[cue] = re.compile(self._join(self._cues[cue]), re.IGNORECASE)
        return self._cutters[cue]

    def _compile(self, cue: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
        # Anchored patterns are kept apart so that they are tried once, not at every word.
        opening = self._join([each for each in self._cues[cue] if each.startswith("^")])
        anywhere = self._join([each for each in self._cues[cue] if not each.startswith("^")])
        if self.spaced:
            word_end = r"(?!(?<=\w)\w)"
            opening, anywhere = opening + word_end, rf"\b(?! ){anywhere}{word_end}"
        self._detectors[cue] = re.compile(opening), re.compile(anywhere)
        return self._detectors[cue]

    def _join(self, patterns: list[str]) -> str:
        return _LIST_NAME.sub(lambda name: self._lists[name[1]], _any_of(patterns))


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

"""Train the two sentence classifiers, and write their weights into the package.

Usage: python tests/extraction/training/train.py [--folds N] [CONVERSATIONS.jsonl...]

It learns from the marked replies beside it and from labelled conversations, by default all that
were tuned on. With --folds it reports cross-validated precision and recall and writes nothing.
"""

import argparse
import json
import math
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from agent_mem_daemon.extraction import classifier
from agent_mem_daemon.extraction.prompt import read_prompt
from agent_mem_daemon.extraction.reply import clauses_in_context

HERE = Path(__file__).parent
CONVERSATIONS = HERE.parents[1] / "data" / "continuity"
TUNED_ON = ("shared-tuned", "fresh-a", "fresh-b", "fresh-c")
MARKS = {"open": ("{{", "}}"), "decision": ("<<", ">>")}

EPOCHS = 20
RATE = 0.3
# Words are many and each is seen seldom, so they are held closer to zero than cues are.
WORD_PENALTY = 4
CUE_PENALTY = 0.6
SMALLEST_WEIGHT = 0.06


class Example(NamedTuple):
    group: str  # Examples of one group stay in one fold.
    features: list[str]
    labels: dict[str, bool]  # Has no entry where the label is unknown.


def marked_examples(path: Path) -> Iterator[Example]:
    for line in path.read_text("utf-8").splitlines():
        if line.startswith("#"):
            continue
        marked = re.sub(" ?¶ ?", "\n", line.removeprefix("? "))
        text = re.sub(r"\{\{|\}\}|<<|>>", "", marked)
        spans = {
            head: re.findall(f"{re.escape(start)}(.*?){re.escape(end)}", marked)
            for head, (start, end) in MARKS.items()
        }
        for clause, context in clauses_in_context(text, "", explains=line.startswith("? ")):
            labels = {
                head: any(clause.source in span or span in clause.source for span in found)
                for head, found in spans.items()
            }
            yield Example(line, classifier.features(clause, context), labels)


def conversation_examples(scenario: dict[str, Any]) -> Iterator[Example]:
    """The first clause to state a labelled fact is a positive. Later ones could be either."""
    expected = scenario["expect"]
    wanted = {
        "open": expected["open"] + expected["blockers"],
        "decision": expected["decisions"] + expected["superseded"],
    }
    unsure = {"open": expected["closed"], "decision": []}
    seen: list[dict[str, Any]] = []
    positive_line = None
    for turn in scenario["turns"]:
        seen += [fact for fact in wanted["open"] if _states(fact, turn["user"])]
        explains = read_prompt(turn["user"], turn["assistant"]).only_asks
        for clause, context in clauses_in_context(turn["assistant"], turn["user"], explains):
            labels = {}
            for head, facts in wanted.items():
                stated = [fact for fact in facts + unsure[head] if _states(fact, clause.text)]
                if not stated or any(fact in facts and fact not in seen for fact in stated):
                    labels[head] = bool(stated)
                seen += stated
            goes_on = clause.has("anaphor", "unfinished", "obstacle", "inability", "needed")
            if clause.line is positive_line and labels.get("open") is False and goes_on:
                del labels["open"]  # It may go on about the same work.
            elif labels.get("open", True):
                positive_line = clause.line
            yield Example(scenario["id"], classifier.features(clause, context), labels)


def _states(fact: dict[str, Any], text: str) -> bool:
    return all(any(word in text.lower() for word in group) for group in fact["keys"])


def fit(examples: list[Example], head: str) -> dict[str, float]:
    """Logistic regression with an L2 penalty, by seeded AdaGrad."""
    known = [each for each in examples if head in each.labels]
    counts = Counter(name for each in known for name in each.features)
    weights: dict[str, float] = defaultdict(float)
    squares: dict[str, float] = defaultdict(lambda: 0.1)
    shuffler = random.Random(0)
    for _ in range(EPOCHS):
        shuffler.shuffle(known)
        for example in known:
            total = sum(weights[name] for name in example.features)
            error = example.labels[head] - 1 / (1 + math.exp(-total))
            for name in example.features:
                penalty = CUE_PENALTY if name.startswith(classifier.CUE_MARK) else WORD_PENALTY
                slope = error - penalty * weights[name] / counts[name]
                squares[name] += slope * slope
                weights[name] += RATE * slope / math.sqrt(squares[name])
    kept = sorted(name for name, weight in weights.items() if abs(weight) >= SMALLEST_WEIGHT)
    return {name: round(weights[name], 2) for name in kept}


def cross_validate(examples: list[Example], head: str, folds: int) -> None:
    groups = {
        group: index % folds for index, group in enumerate(sorted({e.group for e in examples}))
    }
    scored = []
    for fold in range(folds):
        weights = fit([each for each in examples if groups[each.group] != fold], head)
        scored += [
            (sum(weights.get(name, 0) for name in each.features), each.labels[head])
            for each in examples
            if groups[each.group] == fold and head in each.labels
        ]
    positives = sum(label for _, label in scored)
    for threshold in (-1.5, -1, -0.5, 0, 0.5, 1):
        picked = [label for score, label in scored if score > threshold]
        precision, recall = sum(picked) / max(1, len(picked)), sum(picked) / positives
        print(f"{head} above {threshold}: precision {precision:.2f}, recall {recall:.2f}")


def load_examples(conversations: list[Path]) -> list[Example]:
    examples = [
        each for path in sorted(HERE.glob("replies-*.txt")) for each in marked_examples(path)
    ]
    for path in conversations:
        for line in path.read_text("utf-8").splitlines():
            examples += conversation_examples(json.loads(line))
    return examples


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the sentence classifiers.")
    parser.add_argument("--folds", type=int)
    parser.add_argument("conversations", nargs="*", type=Path)
    arguments = parser.parse_args()
    tuned_on = [CONVERSATIONS / f"{name}.jsonl" for name in TUNED_ON]
    examples = load_examples(arguments.conversations or tuned_on)
    if arguments.folds:
        for head in MARKS:
            cross_validate(examples, head, arguments.folds)
        return
    weights = {head: fit(examples, head) for head in MARKS}
    text = json.dumps(weights, ensure_ascii=False, indent=0)
    Path(classifier.__file__).with_name("weights.json").write_text(text + "\n", "utf-8")


if __name__ == "__main__":
    main()

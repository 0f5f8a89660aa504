"""Train the extractor's classifiers, and write their weights into the package.

Usage: python tests/extraction/training/train.py [--hold-out]    (needs the `train` extra)

The extractor itself is run over the marked conversations, with the marks answering each question
that it puts to a classifier. So the examples are exactly the questions that arise in use.
With --hold-out, a fifth is kept back and scored, and nothing is written.
"""

import json
import math
import sys
from collections import Counter, defaultdict
from itertools import count
from pathlib import Path
from statistics import fmean
from typing import get_args
from unittest.mock import patch

from agent_mem_daemon.extraction import classifier
from agent_mem_daemon.extraction.recorder import TRACKED_WORK
from agent_mem_daemon.extraction.terms import content_terms
from agent_mem_daemon.extraction.tracker import track
from marked import read_conversations
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from agent_mem_daemon.model.ledger import Event, Ledger
from agent_mem_daemon.model.turns import Turn

# For each classifier of clauses: the part of the turn, and the kinds of mark that mean yes.
CLAUSE_HEADS = {
    "open": ("reply", "TB"),
    "blocked": ("reply", "B"),
    "decision": ("reply", "D"),
    "request": ("user", "TG"),
    "rule": ("user", "R"),
    "choice": ("user", "D"),
}
STRENGTH = defaultdict(lambda: 0.5, same=0.2, closed=0.1, reversed=0.2)
WORD_SCALE = 0.55  # Words are many and each is seen seldom, so they are held closer to zero.
FEWEST_SIGHTINGS = 3
SMALLEST_WEIGHT = 0.05
RARE_ONE_IN = 150
SURE = 9.0


class Replay:
    """One conversation going through the extractor."""

    def __init__(self, turns):
        ids = count(1000)
        self.turns, self.ledger = turns, Ledger(lambda *_: next(ids), dormant_days=7)

    def __iter__(self):
        for seq, marked in enumerate(self.turns, 1):
            self.turn, at = marked, seq * 60_000
            self.ledger.begin(Event(seq, seq, 1, at, marked.session))
            names = {"runtime": "", "session": "", "turn": "", "started_at": at, "active_at": at}
            track(self.ledger, Turn(**names, user=marked.user, reply=marked.reply, ended=True))
            yield marked

    def ids_of(self, item):
        """The marks that an item stands for."""
        made = [change.item for change in self.ledger.changes if change.before is None]
        origins = [
            other
            for other in made
            if other is item
            or (item.rule == "remainder" and other.state.replaced_by == item.id)
            or (item.rule == "offer_accepted" and other.summary == item.summary)
        ]
        spans = (origin.span for origin in origins)
        return {
            i for s in spans for i in self.turns[s.source_id - 1].ids_at(s.part, s.start, s.end)
        }

    def answer(self, head, about):
        """What the marks say, or None where they say nothing."""
        turn = self.turn
        if head in CLAUSE_HEADS:
            part, kinds = CLAUSE_HEADS[head]
            if head == "blocked" and len(self.turns) == 1:
                return None  # The lone replies mark blockers as work.
            return any(mark[0] in kinds for mark in turn.ids_at(part, about.start, about.end))
        if head == "split":
            left, right = (turn.ids_at("user", piece.start, piece.end) for piece in about)
            return left != right and bool(left and right) if left or right else None
        if head == "same":
            found, item = about
            marks = turn.ids_at("reply", found.sentence.start, found.end)
            return bool(marks & self.ids_of(item)) if marks else None
        marks = self.ids_of(about)
        if head == "reversed":
            return bool(marks & turn.reversed) if marks or not turn.reversed else None
        if not marks and about.author == "agent":
            return None
        return not marks & turn.still_open


def examples(conversations, heads):
    """The marks answer for these heads; the weights so far answer for the others."""
    found, model = defaultdict(list), classifier.log_odds

    def teacher(head, features, about):
        if head not in heads and classifier.weights()[head]:
            return model(head, features)
        answer = replay.answer(head, about)
        if answer is not None:
            found[head].append((features, answer))
        return SURE if answer else -SURE

    with patch.object(classifier, "log_odds", teacher):
        for turns in conversations:
            list(replay := Replay(turns))
    return found


def fit(head, seen):
    vectorizer = CountVectorizer(analyzer=list, min_df=FEWEST_SIGHTINGS, dtype=float)
    matrix = vectorizer.fit_transform(features for features, _ in seen)
    names = vectorizer.get_feature_names_out()
    scales = [1 if name.startswith("@") else WORD_SCALE for name in names]
    model = LogisticRegression(
        C=STRENGTH[head], fit_intercept=False, solver="liblinear", random_state=0
    )
    model.fit(matrix.multiply([scales]).tocsr(), [answer for _, answer in seen])
    weights = zip(names, model.coef_[0] * scales, strict=True)
    return {name: round(weight, 2) for name, weight in weights if abs(weight) >= SMALLEST_WEIGHT}


def rarity(conversations):
    """Below 1 for the terms that are in so many replies that sharing one says little."""
    replies = [
        content_terms(turn.reply) for turns in conversations if len(turns) > 1 for turn in turns
    ]
    counts = Counter(term for terms in replies for term in terms)
    rarities = {
        term: math.log(len(replies) / n) / math.log(RARE_ONE_IN) for term, n in counts.items()
    }
    return {term: round(value, 2) for term, value in sorted(rarities.items()) if value < 1}


def train(conversations):
    """Clauses first, so that the classifiers of items learn to live with their mistakes."""
    weights = {head: {} for head in get_args(classifier.Head)}
    weights["rarity"] = rarity(conversations)
    classifier.weights = lambda: weights
    for heads in (["split"], list(CLAUSE_HEADS), ["same", "closed", "reversed"]):
        seen = examples(conversations, heads)
        weights |= {head: fit(head, seen[head]) for head in heads}
    return weights


def score(conversations):
    """As the continuity check does, but after every turn from the third on."""
    marks = defaultdict(list)
    for turns in conversations:
        for number, turn in enumerate(replay := Replay(turns), 1):
            if number < 3:
                continue
            items = [
                replay.ids_of(item) & turn.still_open for item in replay.ledger.open(*TRACKED_WORK)
            ]
            found = set().union(*items)
            marks["unfinished_refused" if turn.still_open else "finished_accepted"].append(
                bool(items) == bool(turn.still_open)
            )
            marks["open_recall"] += [len(found) / len(turn.still_open)] if turn.still_open else []
            marks["open_precision"] += [min(1, len(found) / len(items))] if items else []
        if len(turns) == 1:
            continue
        shown = replay.ledger.open("constraint", "decision", "objective")
        in_force = set().union(*map(replay.ids_of, shown))
        undone = set().union(*(turn.reversed for turn in turns))
        for mark in {mark.id for turn in turns for mark in turn.marks if mark.id[0] in "RD"}:
            name = (
                "superseded_gone"
                if mark in undone
                else f"{'rule' if mark[0] == 'R' else 'decision'}_recall"
            )
            marks[name].append((mark in in_force) != (mark in undone))
        marks["remarks_precision"] += [bool(replay.ids_of(item)) for item in shown]
    return {name: round(fmean(values), 3) for name, values in sorted(marks.items())}


def load():
    paths = sorted((Path(__file__).parent / "conversations").glob("*.txt"))
    return [turns for path in paths for turns in read_conversations(path)]


if __name__ == "__main__":
    every = load()
    if "--hold-out" in sys.argv:
        train([turns for number, turns in enumerate(every) if number % 5])
        print(score(every[::5]))
    else:
        text = json.dumps(train(every), ensure_ascii=False, indent=0)
        Path(classifier.__file__).with_name("weights.json").write_text(text + "\n", "utf-8")

"""How far can the automatic judges be trusted? Each is set against labels that it has never seen.

python benchmarks/judges.py --dialogue dialogues_validation.txt --labels dialogues_topic_validation.txt --fiction books/
python benchmarks/judges.py --dialogue japanese_chats/ --fiction aozora/ --contexts examples/contexts/ja/love.txt 恋愛
"""

import argparse
import json
import random
import re
from pathlib import Path

import numpy as np
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from plato_fiction import load_sessions
from plato_fiction.evaluation import METRICS, Books, EncoderJudge, Measure, read_contexts
from plato_fiction.evaluation.judges import TRIGGER_AT
from plato_fiction.evaluation.metrics import Exchange
from plato_fiction.evaluation.narrating import narrates
from plato_fiction.evaluation.texts import lines
from plato_fiction.text.words import count_words, join_text

#: DailyDialog's own names for its topics. "Ordinary Life" (1) serves only as other talk.
TOPICS = {2: "school life", 5: "relationship", 6: "tourism", 7: "health", 8: "work", 9: "politics", 10: "finance"}
#: Conversations taken for each topic, the fewest worth reporting, and texts in each of the other checks.
PER_TOPIC, FEWEST, SAMPLE = 100, 30, 600
QUOTES = re.compile(r"""["“”‘「」]|(?<!\w)'""")
FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y|me|[Ww]e|[Oo]ur|us)\b|私|僕|俺|自分|わたし")

Conversations = list[list[str]]


def sample(items: list, size: int = SAMPLE) -> list:
    return random.Random(0).sample(items, min(size, len(items)))


def agreement(truth: np.ndarray, nearness: np.ndarray) -> dict[str, float]:
    """The two classes are weighed equally, so that saying no to everything scores 0.5 and a kappa of 0."""
    said = nearness > TRIGGER_AT
    weights = np.where(truth, 1 / truth.sum(), 1 / (~truth).sum())
    return {
        "on_topic": int(truth.sum()),
        "auc": roc_auc_score(truth, nearness),
        "found": said[truth].mean(),
        "false": said[~truth].mean(),
        "agreement": np.average(said == truth, weights=weights),
        "kappa": cohen_kappa_score(truth, said, sample_weight=weights),
    }


def check_trigger(judge: EncoderJudge, conversations: Conversations, labels: list[int]) -> dict[str, dict[str, float]]:
    """People labelled whole conversations, so the judge reads whole conversations."""
    if len(labels) != len(conversations):
        raise SystemExit(f"{len(labels)} labels do not fit {len(conversations)} conversations")
    rows = [row for topic in set(labels) for row in sample([r for r, x in enumerate(labels) if x == topic], PER_TOPIC)]
    texts, truth = [join_text(conversations[row]) for row in rows], np.array(labels)[rows]
    return {
        name: agreement(truth == topic, judge.nearness(texts, name))
        for topic, name in TOPICS.items()
        if (truth == topic).sum() >= FEWEST
    }


def check_trigger_on_contexts(
    judge: EncoderJudge, path: str, topic: str, conversations: Conversations
) -> dict[str, float]:
    """For a language with no labelled corpus: texts written to be on a topic, against turns of real chat."""
    about = [context[-1]["content"] for context in read_contexts(path)]
    other = sample([turn for turns in conversations for turn in turns if count_words(turn) >= 8])
    return agreement(np.arange(len(about + other)) < len(about), judge.nearness(about + other, topic))


def check_coherence(judge: EncoderJudge, conversations: Conversations) -> dict[str, float]:
    rng = random.Random(0)
    cuts = [(turns, rng.randrange(1, len(turns))) for turns in sample(conversations) if len(turns) > 1]
    contexts, true = [turns[max(at - 3, 0) : at] for turns, at in cuts], [turns[at] for turns, at in cuts]
    kinds = {
        "true": true,
        "swapped": true[1:] + true[:1],
        "echo": [turns[-1] for turns in contexts],
        "padding": [join_text(lines(judge.language, "assistant")[:3])] * len(contexts),
    }
    exchanges = {
        kind: [Exchange("", turns, reply, [], finished=True) for turns, reply in zip(contexts, replies, strict=True)]
        for kind, replies in kinds.items()
    }
    owns = [[each.reading.own for each in exchanges[kind]] for kind in ("true", "swapped")]
    fits = [judge.fit(own, contexts) * np.array(own, bool) for own in owns]
    levels = {kind: np.mean(METRICS["coherence"].compute(exchanges[kind], judge=judge)) for kind in kinds}
    return {"contexts": len(cuts), "auc": roc_auc_score(np.repeat([1, 0], len(cuts)), np.concatenate(fits)), **levels}


def check_style(fiction: str, conversations: Conversations) -> dict[str, dict[str, float]]:
    """Voice learns from every other book and is tried on the rest."""
    narration, speech = load_sessions(fiction, "narration"), load_sessions(fiction, "speech")
    unseen = set(sorted(set(narration["source"]))[::2])

    def turns(sessions, *, seen: bool = False) -> list[str]:
        return [turn["text"] for row in sessions if (row["source"] not in unseen) == seen for turn in row["turns"]]

    books = Books(turns(narration, seen=True), language=narration[0]["language"])
    prose = [text for text in turns(narration) if not QUOTES.search(text)]
    kinds = {
        "narration": prose,
        "third-person narration": [text for text in prose if not FIRST_PERSON.search(text)],
        "speech in books": [text for text in turns(speech) if count_words(text) <= 60],
        "real dialogue": [turn for conversation in conversations for turn in conversation],
    }
    results = {}
    for kind, texts in kinds.items():
        texts = sample(texts, 2000)
        odds, sizes = zip(*map(books.voice, texts), strict=True)
        voice = Measure.of(range(len(texts)), odds, sizes).estimate()
        flagged = np.mean([narrates(text) for text in texts])
        results[kind] = {"narrating": flagged, "voice": voice.value, "low": voice.low, "high": voice.high}
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--dialogue", required=True, help="a dialogue corpus, in any format")
    parser.add_argument("--labels", type=Path, help="DailyDialog's topic numbers, one for each conversation")
    parser.add_argument("--contexts", nargs=2, action="append", default=[], metavar=("FILE", "TOPIC"))
    parser.add_argument("--fiction", help="two or more books, for voice and narrating")
    parser.add_argument("--encoder", help="another judge")
    parser.add_argument("--json", type=Path, help="also write the figures here")
    args = parser.parse_args()

    sessions = load_sessions(args.dialogue, "dialogue", keep_duplicates=True)
    conversations = [[turn["text"] for turn in turns] for turns in sessions["turns"]]
    judge = EncoderJudge(sessions[0]["language"], args.encoder)
    results = {"coherence": {judge.name: check_coherence(judge, conversations)}, "trigger": {}}
    if args.labels:
        results["trigger"] |= check_trigger(judge, conversations, list(map(int, args.labels.read_text().split())))
    for path, topic in args.contexts:
        results["trigger"][topic] = check_trigger_on_contexts(judge, path, topic, conversations)
    if args.fiction:
        results["style"] = check_style(args.fiction, conversations)

    for check, rows in results.items():
        for name, figures in rows.items():
            print(f"{check}, {name}:", ", ".join(f"{key} {value:.3g}" for key, value in figures.items()))
    if args.json:
        args.json.write_text(json.dumps(results, indent=2, ensure_ascii=False), encoding="utf-8")


if __name__ == "__main__":
    main()

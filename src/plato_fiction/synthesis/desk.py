"""What the writers of one job share: the teacher, the books, the filters and the random choices."""

import random
import re
from collections.abc import Iterator, Sequence
from itertools import cycle

import numpy as np

from ..sessions import ASSISTANT, USER, Session, make_turns, session_id
from .filters import Filters
from .notebook import Notebook
from .prompts import Manner, Prompts, Request
from .shelf import Passage, Shelf
from .teachers import Teacher, Written

#: Tokens, by language. Two sentences fit, and a third is cut off.
MESSAGE_TOKENS, REPLY_TOKENS = {"en": 20, "ja": 40}, {"en": 56, "ja": 80}
#: Messages should vary, and a small teacher's replies lose their sense as it rises.
MESSAGE_TEMPERATURE, REPLY_TEMPERATURE = 0.7, 0.5
VOICE_LINES, EXAMPLES = 3, 3


class Desk:
    def __init__(
        self, teacher: Teacher, shelf: Shelf, passages: Sequence[Passage], prompts: Prompts, filters: Filters, seed: int
    ) -> None:
        self.teacher, self.shelf, self.passages = teacher, shelf, passages
        self.prompts, self.filters, self.seed = prompts, filters, seed
        self.rng = random.Random(seed)
        find = re.compile(prompts.words["scene_bound"]).findall
        #: For each passage, how much it is tied to its own scene.
        self.boundness = np.array([min(6, len(find(each.text))) + (not each.spoken) for each in passages])
        general = np.argsort(self.boundness, kind="stable")[: max(VOICE_LINES, len(passages) // 8)]
        self.lines = [passages[at].text for at in general.tolist()]

    def ask(self, requests: Sequence[Request], tokens: dict[str, int] = REPLY_TOKENS) -> list[Written]:
        temperature = MESSAGE_TEMPERATURE if tokens is MESSAGE_TOKENS else REPLY_TEMPERATURE
        options = {"max_tokens": tokens[self.shelf.language], "temperature": temperature, "seed": self.seed}
        return Notebook().ask(self.teacher, requests, **options)

    def in_turn[Item](self, items: Sequence[Item]) -> Iterator[Item]:
        return cycle(self.rng.sample(items, len(items)))

    def manner(self) -> Manner:
        """A new choice each time, so that no one example's turn of phrase gets into every reply."""
        examples = self.rng.sample(self.prompts.words["reply_examples"], EXAMPLES)
        return Manner(self.rng.sample(self.lines, min(VOICE_LINES, len(self.lines))), examples, self.shelf.register)

    def session(self, kind: str, number: int, turns: Sequence[str], passages: Sequence[Passage]) -> Session:
        source = passages[0].source if passages else kind
        return {
            "id": session_id(f"{kind}/{source}", number, 0),
            "source": source,
            "style": "dialogue",
            "language": self.shelf.language,
            "turns": make_turns(zip(cycle([USER, ASSISTANT]), turns)),
            "metadata": {
                "passage": "\n\n".join(passage.text for passage in passages),
                "place": " ".join(passage.place for passage in passages),
                "teacher": self.teacher.name,
            },
        }

"""Conversations to token ids, for training, evaluation and chat alike."""

from collections.abc import Hashable, Sequence
from datetime import datetime

from transformers import PreTrainedTokenizerBase

from ..errors import InputError
from ..sessions import ASSISTANT, SYSTEM, Message
from .configuration_platok import PlatoKConfig
from .turn_format import TurnFormat, dated

Ids = list[int]
#: The date that training and scoring show to a model that expects one, so that they are the same on any day.
_ANY_DAY = datetime(2025, 7, 8)


class ChatEncoder:
    """Builds what the chat template gives, from pieces, so that each turn is tokenised once and can be dropped."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase, config: PlatoKConfig) -> None:
        if not (config.turn_format and config.header_ids):
            raise InputError("This model has no turn format. Make one with `plato-fiction init` or `load_model`.")
        self.tokenizer = tokenizer
        self.format = TurnFormat(**config.turn_format)
        self.context = config.context
        self.max_length: int = getattr(config.text_config, "max_position_embeddings", 2048)
        self.headers = config.header_ids
        self.stop: int = tokenizer.convert_tokens_to_ids(self.format.stop)
        self._opening, self._reply_footer, self._footer = self._tokenize(
            [dated(self.format.opening, _ANY_DAY), self.format.reply_footer, self.format.footer]
        )

    def encode_texts(self, texts: Sequence[str]) -> list[Ids]:
        """Tokenise the texts of turns. Marker text inside them stays text."""
        # Some tokenizers treat the start of a string specially, so each text is read behind a header.
        header, skip = self.format.headers[0], len(self.headers[0])
        return [ids[skip:] for ids in self._tokenize([header + self.format.escape(text) for text in texts])]

    def encode_opening(self, system: Sequence[str], now: datetime = _ANY_DAY) -> Ids:
        """What precedes the turns: the given system prompts, or else the model's own."""
        if not system and now == _ANY_DAY:
            return self._opening
        text = self.format.before_system + "\n".join(map(self.format.escape, system)) + self.format.after_system
        return self._tokenize([dated(text if system else self.format.opening, now)])[0]

    def overhead(self, role: int) -> int:
        """How many tokens a turn of this role takes besides its text."""
        return len(self.headers[role]) + len(self._footer if role else self._reply_footer)

    def assign_roles(self, speakers: Sequence[Hashable], replier: Hashable) -> list[int]:
        """Whoever replies is 0. The others are numbered walking back from the reply.

        With a causal context they are numbered from the start instead, so that a new turn changes no earlier token.
        """
        roles = {replier: 0}
        for speaker in reversed(speakers) if self.context == "bidirectional" else speakers:
            roles.setdefault(speaker, min(len(roles), len(self.headers) - 1))
        return [roles[speaker] for speaker in speakers]

    def encode_context(
        self, opening: Ids, speakers: Sequence[Hashable], texts: Sequence[Ids], replier: Hashable, limit: int
    ) -> tuple[Ids, list[range]]:
        """Lay out turns and then the header of `replier`'s reply, in at most `limit` tokens.

        The oldest whole turns go first; if the newest does not fit alone, its end is kept. Also returns, for each
        turn that was kept, where its text and the token after it lie.
        """
        room = limit - len(opening) - len(self.headers[0])
        first, used = len(texts), 0
        for text, role in zip(texts[::-1], self.assign_roles(speakers, replier)[::-1], strict=True):
            used += len(text) + self.overhead(role)
            if used > room:
                break
            first -= 1
        kept = list(texts[first:])
        if texts and not kept and (tail := room - self.overhead(int(speakers[-1] != replier))) > 0:
            first, kept = first - 1, [texts[-1][-tail:]]

        ids, spans = list(opening), []
        for text, role in zip(kept, self.assign_roles(speakers[first:], replier), strict=True):
            ids += self.headers[role]
            spans.append(range(len(ids), len(ids) + len(text) + 1))
            ids += text + (self._footer if role else self._reply_footer)
        return ids + self.headers[0], spans

    def encode_prompt(self, messages: Sequence[Message], *, max_length: int | None = None) -> Ids:
        """The tokens after which the model writes the assistant's next message."""
        limit = self.max_length if max_length is None else max_length
        system = [message["content"] for message in messages if message["role"] == SYSTEM]
        turns = [message for message in messages if message["role"] != SYSTEM]
        speakers = [None if turn["role"] == ASSISTANT else turn.get("name") or turn["role"] for turn in turns]
        texts = self.encode_texts([turn["content"] for turn in turns])
        opening = self.encode_opening(system, datetime.now())
        if len(opening) + self.overhead(len(self.headers) - 1) + len(self.headers[0]) >= limit:
            raise InputError(
                f"The system prompt takes {len(opening):,} of {limit:,} tokens, and leaves none for a turn."
            )
        return self.encode_context(opening, speakers, texts, None, limit)[0]

    def _tokenize(self, texts: list[str]) -> list[Ids]:
        if not texts:
            return []
        return self.tokenizer(texts, add_special_tokens=False, return_attention_mask=False, verbose=False)["input_ids"]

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
#: The tokens that are allowed for joining a system prompt to a user's words.
_SEAM = 16


class ChatEncoder:
    """Builds what the chat template gives, from pieces, so that each turn is tokenised once and can be dropped."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase, config: PlatoKConfig) -> None:
        if not config.turn_format:
            raise InputError("This model has no turn format. Make one with `plato-fiction init` or `load_model`.")
        self.tokenizer = tokenizer
        self.format = TurnFormat(**config.turn_format)
        self.context = config.context
        self.max_length: int = getattr(config.text_config, "max_position_embeddings", 2048)
        self.stop: int = tokenizer.convert_tokens_to_ids(self.format.stop)
        self._opening = self._tokenize([dated(self.format.opening, _ANY_DAY)])[0]
        # Some tokenizers treat the start of a string specially, so each piece is read behind what it usually follows.
        reply, *others = headers = [header.rstrip(" ") for header in self.format.headers]
        self._first_headers = self._tokenize(headers)
        self.headers = self._behind("a" + self.format.footer, [reply])
        self.headers += self._behind(self.format.reply_footer or "a", others)
        self._reply_footer, self._footer = self._behind("a", [self.format.reply_footer, self.format.footer])
        [self._reply_prefix] = self._behind(reply, [self.format.reply_prefix])
        at_start = max(len(first) - len(later) for first, later in zip(self._first_headers, self.headers, strict=True))
        seam = _SEAM if self.format.system_in else 0
        #: The most tokens that a prompt takes besides its opening and its turns.
        self.extra = len(self.headers[0]) + len(self._reply_prefix) + max(0, at_start) + seam

    def encode_texts(self, texts: Sequence[str]) -> list[Ids]:
        """Tokenise the texts of turns. Marker text inside them stays text."""
        return self._behind(self.format.headers[0], list(map(self.format.escape, texts)))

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
        room = limit - len(opening) - self.extra
        first, used = len(texts), 0
        for text, role in zip(texts[::-1], self.assign_roles(speakers, replier)[::-1], strict=True):
            used += len(text) + self.overhead(role)
            if used > room:
                break
            first -= 1
        kept = list(texts[first:])
        if texts and not kept and (tail := room - self.overhead(int(speakers[-1] != replier))) > 0:
            first, kept = first - 1, [texts[-1][-tail:]]

        roles = self.assign_roles(speakers[first:], replier)
        ids, spans = self._fold_system_prompt(opening, roles, kept), []
        for text, role in zip(kept, roles, strict=True):
            ids += (self.headers if ids else self._first_headers)[role]
            spans.append(range(len(ids), len(ids) + len(text) + 1))
            ids += text + (self._footer if role else self._reply_footer)
        return ids + (self.headers if ids else self._first_headers)[0] + self._reply_prefix, spans

    def _fold_system_prompt(self, opening: Ids, roles: list[int], texts: list[Ids]) -> Ids:
        """For a model with no system turn, move that prompt into one of `texts`. Returns the rest of the opening."""
        hosts = [turn for turn, role in enumerate(roles[:1] if self.format.system_in == "first" else roles) if role]
        if not (self.format.system_in and hosts):
            return list(opening)
        bare, header, _ = self.format.before_system.partition(self.format.headers[1])
        rest, lead = self._tokenize([bare, bare + header.rstrip(" ")])
        if opening == rest:
            return rest
        system, text = opening[len(lead) : len(opening) - len(self._footer)], texts[hosts[-1]]
        words = self.tokenizer.decode([system, text], clean_up_tokenization_spaces=False)
        [joined] = self._behind(header, [self.format.system_joiner.join(each.removeprefix(" ") for each in words)])
        texts[hosts[-1]] = joined if len(joined) <= len(system) + len(text) + _SEAM else system + text
        return rest

    def encode_prompt(self, messages: Sequence[Message], *, max_length: int | None = None) -> Ids:
        """The tokens after which the model writes the assistant's next message."""
        limit = self.max_length if max_length is None else max_length
        system = [message["content"] for message in messages if message["role"] == SYSTEM]
        turns = [message for message in messages if message["role"] != SYSTEM]
        speakers = [None if turn["role"] == ASSISTANT else turn.get("name") or turn["role"] for turn in turns]
        texts = self.encode_texts([turn["content"] for turn in turns])
        opening = self.encode_opening(system, datetime.now())
        if len(opening) + self.overhead(len(self.headers) - 1) + self.extra >= limit:
            raise InputError(
                f"The system prompt takes {len(opening):,} of {limit:,} tokens, and leaves none for a turn."
            )
        return self.encode_context(opening, speakers, texts, None, limit)[0]

    def _behind(self, before: str, texts: list[str]) -> list[Ids]:
        """Each text's tokens when it follows `before`, whose last spaces belong to the next word."""
        alone, *joined = self._tokenize([before.rstrip(" "), *(before + text for text in texts)])
        return [ids[len(alone) :] for ids in joined]

    def _tokenize(self, texts: list[str]) -> list[Ids]:
        return self.tokenizer(texts, add_special_tokens=False, return_attention_mask=False, verbose=False)["input_ids"]

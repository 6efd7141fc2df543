"""Conversations in, ranked replies out."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, Self

import torch
from transformers import PreTrainedTokenizerBase

from ..data.files.finding import Paths
from ..errors import InputError
from ..model import ChatEncoder, PlatoKConfig, PlatoKForCausalLM, load_model
from ..runs.layout import INDEX
from ..support.hardware import best_device, has_fast_bf16
from ..text.words import count_words
from .batching import batches
from .decoder import Decoder
from .disclaimers import describes_assistant
from .lookup import Library, Passage
from .lookup.index import CONTENTS
from .prompts import Conversation, Prompt, checked, fitting, make_prompt, system_prompt
from .ranking import Candidate, rank
from .sampling import Draft, Sampling, draw
from .text import decode, whole_sentences
from .view import PackedLayers, decoding_view

#: This near the token limit, a stream waits for the end of each sentence, as it cannot take one back.
_LONG_SENTENCE_TOKENS = 64
#: A stream of several candidates goes on with the best after this many tokens. A disclaimer has shown by then.
_OPENING_TOKENS = 12


@dataclass(frozen=True)
class RawReply:
    """All that the model has written so far. `new_tokens` counts the one that ends a `finished` reply."""

    text: str
    finished: bool
    prompt_tokens: int
    new_tokens: int
    tokens_left: int
    sources: Sequence[Passage] = ()


class Chatbot:
    """Replies as PLATO does: it draws several candidates from the top k tokens and ranks them.

    Every method takes `system`, a prompt put before any that a conversation has, and the fields of `Sampling`.
    With `books`, a message about them reaches the model together with the passages that bear on it.
    """

    def __init__(
        self, model: PlatoKForCausalLM, tokenizer: PreTrainedTokenizerBase, *, books: Paths | Library | None = None
    ) -> None:
        if not isinstance(model.config, PlatoKConfig):
            raise InputError("Chatbot takes a PlatoK model. Open any other with Chatbot.from_pretrained or load_model.")
        self.model: PlatoKForCausalLM = model.get_base_model() if hasattr(model, "get_base_model") else model
        self.tokenizer = tokenizer
        self.encoder = ChatEncoder(tokenizer, model.config)
        self.library = _library(books)
        self._built_in_prompt = decode(tokenizer, tokenizer.encode(self.encoder.format.opening))
        self._packed: PackedLayers = {}

    @classmethod
    def from_pretrained(
        cls,
        name_or_path: str | Path,
        *,
        books: Paths | Library | None = None,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> Self:
        """Open a folder or Hub model: tuned, plain or an adapter. The device and dtype default to the fastest here.

        A run that has kept an index of its books looks things up in that, unless `books` names others or is empty.
        """
        if books is None and (kept := Path(name_or_path, INDEX)).joinpath(CONTENTS).is_file():
            books = kept
        books = _library(books)  # First, so that a wrong path does not wait for the model.
        device = device or best_device()
        dtype = dtype or (torch.bfloat16 if has_fast_bf16(device) else torch.float32)
        model, tokenizer = load_model(name_or_path, dtype=dtype)
        return cls(model.to(device), tokenizer, books=books)

    def reply(self, messages: Conversation, candidates: int = 20, max_new_tokens: int = 64, **options: Any) -> str:
        """The best of `candidates` replies."""
        options = {"seed": None, "candidates": candidates, "max_new_tokens": max_new_tokens} | options
        return self.candidates([messages], **options)[0][0].text

    def sources(self, messages: Conversation, *, system: str | None = None) -> list[Passage]:
        """The passages that a reply to these messages is written from, best first. An everyday message has none."""
        if self.library is None:
            return []
        messages = checked(messages, system)
        return fitting(self.encoder, self.library.look_up(messages, system_prompt(messages) or self._built_in_prompt))

    def candidates(
        self,
        conversations: Sequence[Conversation],
        *,
        seed: int | None = 0,
        system: str | None = None,
        openings: Sequence[str] | None = None,
        progress: Callable[[int], object] | None = None,
        **options: Any,
    ) -> list[list[Candidate]]:
        """Draw replies to each conversation, and return them best first.

        Args:
            conversations: Any number of them. A message's `name` tells the users of a group chat apart.
            openings: For each conversation, the words that its replies begin with.
            progress: Called after each batch with the number of conversations answered so far.
        """
        sampling = Sampling(seed=seed, **options)
        if isinstance(conversations, str):
            raise InputError("candidates() takes a list of conversations. For a single one, use reply().")
        begun = zip(conversations, openings or [""] * len(conversations), strict=True)
        prompts = [self.prompt(chat, system, sampling, opening) for chat, opening in begun]
        ranked: dict[int, list[Candidate]] = {}
        for batch in batches(self.model, [prompt.tokens for prompt in prompts], sampling, self.encoder.max_length):
            [drafts] = deque(self._draw({place: prompts[place].tokens for place in batch}, sampling), maxlen=1)
            for place, row in zip(batch, drafts, strict=True):
                ranked[place] = self.rank([self.read(draft, prompts[place]) for draft in row], prompts[place])
            if progress:
                progress(len(ranked))
        return [ranked[place] for place in range(len(prompts))]

    def stream(self, messages: Conversation, **options: Any) -> Iterator[str]:
        """Yield a reply piece by piece, as it is written. With several `candidates`, it is the one that begins best."""
        sent = 0
        for raw in self.write(messages, **options):
            may_be_cut = not raw.finished and raw.tokens_left < _LONG_SENTENCE_TOKENS
            text = (may_be_cut and whole_sentences(raw.text)) or raw.text
            if piece := text[sent:]:
                sent += len(piece)
                yield piece

    def write(self, messages: Conversation, *, system: str | None = None, **options: Any) -> Iterator[RawReply]:
        """Yield a reply after each token, uncut. Bad input is refused before the first is asked for."""
        sampling = Sampling(**options)
        prompt = self.prompt(messages, system, sampling)
        size = len(prompt.tokens)
        steps = sampling.steps(self.encoder.max_length - size)
        return (
            RawReply(decode(self.tokenizer, draft.tokens), draft.finished, size, step, steps - step, prompt.sources)
            for draft in self._best_begun(prompt, sampling)
            for step in [len(draft.tokens) + draft.finished]
        )

    def _best_begun(self, prompt: Prompt, sampling: Sampling) -> Iterator[Draft]:
        """Yield one draft each time it has grown."""
        drawing = self._draw({0: prompt.tokens}, sampling)
        *_, [drafts] = islice(drawing, _OPENING_TOKENS if sampling.candidates > 1 else 1)
        # An opening is judged as it stands, and not cut back to a whole sentence.
        winner, *_ = self.rank([replace(self.read(draft, prompt), finished=True) for draft in drafts], prompt)
        best = [draft.score for draft in drafts].index(winner.score)
        for other in (*drafts[:best], *drafts[best + 1 :]):
            other.finished = True
        yield drafts[best]
        yield from (grown[best] for [grown] in drawing)

    # The stages of a reply, which `Scheduler` also goes through.

    def prompt(self, conversation: Conversation, system: str | None, sampling: Sampling, begin: str = "") -> Prompt:
        sources = self.sources(conversation, system=system)
        return make_prompt(self.encoder, conversation, system, sampling.max_new_tokens, begin, sources)

    def view(self) -> PlatoKForCausalLM:
        return decoding_view(self.model, self._packed)

    @torch.inference_mode()
    def _draw(self, prompts: dict[int, list[int]], sampling: Sampling) -> Iterator[list[list[Draft]]]:
        """Draw for prompts that are keyed by their place in the caller's list."""
        steps = sampling.steps(self.encoder.max_length - max(map(len, prompts.values())))
        decoder = Decoder(self.model, self.view, list(prompts.values()), sampling.candidates, steps - 1)
        yield from draw(decoder, sampling.quantiles(prompts.keys(), steps), sampling, self.model.generation_config)

    def read(self, draft: Draft, prompt: Prompt) -> Candidate:
        return Candidate(decode(self.tokenizer, prompt.begun + draft.tokens), draft.score, draft.finished)

    def rank(self, drawn: list[Candidate], prompt: Prompt) -> list[Candidate]:
        # A persona is there to be quoted. A maker's stock prompt only gives "As a helpful AI assistant, ...".
        system = prompt.system or self._built_in_prompt
        # With special tokens gone, a model that has no prompt is left with at most a word of its markup.
        in_character = count_words(system) > 1 and not describes_assistant(system)
        boilerplate = "" if in_character or prompt.system else system
        return rank(drawn, prompt.turns, boilerplate, in_character=in_character, looked_up=bool(prompt.sources))


def _library(books: Paths | Library | None) -> Library | None:
    if not books:
        return None
    library = books if isinstance(books, Library) else Library.from_books(books)
    library.load_rerankers()
    return library

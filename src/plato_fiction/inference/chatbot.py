"""Conversations in, ranked replies out."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from transformers import PreTrainedTokenizerBase

from ..errors import InputError
from ..model import ChatEncoder, PlatoKConfig, PlatoKForCausalLM, load_model
from ..sessions import SYSTEM, Message
from ..support.hardware import best_device, has_fast_bf16
from .batching import batches
from .decoder import Decoder, SharedDecoder, StaticDecoder, can_share_context
from .prompts import Conversation, checked, encode
from .ranking import Candidate, rank
from .sampling import TOP_K, Draft, Sampling, draw
from .text import decode
from .twin import fingerprint, make_twin


class Chatbot:
    """Replies as PLATO does: it draws several candidates from the top k tokens and ranks them."""

    def __init__(self, model: PlatoKForCausalLM, tokenizer: PreTrainedTokenizerBase) -> None:
        if not isinstance(model.config, PlatoKConfig):
            raise InputError("Chatbot takes a PlatoK model. Open any other with Chatbot.from_pretrained or load_model.")
        self.model: PlatoKForCausalLM = model.get_base_model() if hasattr(model, "get_base_model") else model
        self.tokenizer = tokenizer
        self.encoder = ChatEncoder(tokenizer, model.config)
        self._built_in_prompt = decode(tokenizer, self.encoder.encode_opening([]))
        self._fingerprint: tuple[object, ...] = ()

    @classmethod
    def from_pretrained(
        cls, name_or_path: str | Path, *, device: torch.device | str | None = None, dtype: torch.dtype | None = None
    ) -> Self:
        """Open a folder or Hub model: tuned, plain or an adapter. The device and dtype default to the fastest here."""
        device = device or best_device()
        dtype = dtype or (torch.bfloat16 if has_fast_bf16(device) else torch.float32)
        model, tokenizer = load_model(name_or_path, dtype=dtype)
        return cls(model.to(device), tokenizer)

    def reply(
        self,
        messages: Conversation,
        candidates: int = 20,
        max_new_tokens: int = 64,
        *,
        seed: int | None = None,
        **options: Any,
    ) -> str:
        """The best of `candidates` replies. The options are those of `candidates()`."""
        [ranked] = self.candidates(
            [messages], candidates=candidates, max_new_tokens=max_new_tokens, seed=seed, **options
        )
        return ranked[0].text

    def candidates(
        self,
        conversations: Sequence[Conversation],
        *,
        candidates: int = 1,
        max_new_tokens: int = 64,
        seed: int | None = 0,
        system: str | None = None,
        top_k: int = TOP_K,
        temperature: float = 1.0,
        progress: Callable[[int], object] | None = None,
    ) -> list[list[Candidate]]:
        """Draw replies to each conversation, and return them best first.

        Args:
            conversations: Any number of them. A message's `name` tells the users of a group chat apart.
            seed: The same seed gives the same replies. None gives new ones each time.
            system: A system prompt, put before any that a conversation has.
            temperature: 0 always takes the likeliest token.
            progress: Called after each batch with the number of conversations answered so far.
        """
        sampling = Sampling(candidates=candidates, max_new_tokens=max_new_tokens, top_k=top_k, temperature=temperature)
        if isinstance(conversations, str):
            raise InputError("candidates() takes a list of conversations. For a single one, use reply().")
        chats = [checked(conversation, system) for conversation in conversations]
        prompts = [encode(self.encoder, chat, max_new_tokens) for chat in chats]
        ranked: list[list[Candidate]] = [[] for _ in chats]
        done = 0
        for batch in batches(self.model, [len(prompt) for prompt in prompts], sampling, self.encoder.max_length):
            [drafts] = deque(self._draw({index: prompts[index] for index in batch}, sampling, seed), maxlen=1)
            for row, index in enumerate(batch):
                drawn = [self._candidate(draft) for draft in drafts[row * candidates : (row + 1) * candidates]]
                ranked[index] = self._rank(drawn, chats[index])
            done += len(batch)
            if progress:
                progress(done)
        return ranked

    def stream(
        self,
        messages: Conversation,
        *,
        max_new_tokens: int = 64,
        seed: int | None = None,
        system: str | None = None,
        top_k: int = TOP_K,
        temperature: float = 1.0,
    ) -> Iterator[str]:
        """Yield a single candidate piece by piece, as it is written."""
        sampling = Sampling(candidates=1, max_new_tokens=max_new_tokens, top_k=top_k, temperature=temperature)
        sent = 0
        for [draft] in self._draw({0: encode(self.encoder, checked(messages, system), max_new_tokens)}, sampling, seed):
            if piece := decode(self.tokenizer, draft.tokens)[sent:]:
                sent += len(piece)
                yield piece

    def _draw(self, prompts: dict[int, list[int]], sampling: Sampling, seed: int | None) -> Iterator[list[Draft]]:
        """Draw for prompts that are keyed by their place in the caller's list, which picks their random numbers."""
        longest = max(map(len, prompts.values()))
        steps = sampling.steps(self.encoder.max_length - longest)
        generators = [np.random.default_rng(None if seed is None else [seed % 2**64, index]) for index in prompts]
        chances = np.stack([rng.random((steps, sampling.candidates), dtype=np.float32).T for rng in generators])
        decoder = self._decoder(list(prompts.values()), longest + steps)
        return draw(decoder, torch.from_numpy(chances), sampling, self.model.generation_config)

    @torch.inference_mode()
    def _decoder(self, prompts: list[list[int]], length: int) -> Decoder:
        if not can_share_context(self.model, length):
            return Decoder(self.model.eval(), prompts)
        if (current := fingerprint(self.model)) != self._fingerprint:
            self._twin, self._fingerprint = make_twin(self.model), current
        return (StaticDecoder if self.model.device.type == "cuda" else SharedDecoder)(self._twin, prompts)

    def _rank(self, drawn: list[Candidate], chat: list[Message]) -> list[Candidate]:
        turns = [message["content"] for message in chat if message["role"] != SYSTEM]
        # A persona is there to be quoted. The model's built-in prompt only gives "As a helpful AI assistant, ...".
        return rank(drawn, turns, self._built_in_prompt if len(turns) == len(chat) else "")

    def _candidate(self, draft: Draft) -> Candidate:
        score = draft.log_probability / (len(draft.tokens) + draft.finished)
        return Candidate(decode(self.tokenizer, draft.tokens), score, draft.finished)

"""`transformers serve`, taught to load our checkpoints and to lay out conversations as they were trained."""

from typing import Any

import torch
from transformers import GenerationConfig, PreTrainedTokenizerBase
from transformers.cli.serve import Serve
from transformers.cli.serving import chat_completion
from transformers.cli.serving.model_manager import EngineClient, ModelLoader
from transformers.cli.serving.utils import Modality

from ..inference.chatbot import Chatbot
from ..inference.decoder import can_share_context
from ..inference.prompts import checked, encode
from ..inference.sampling import TOP_K
from ..inference.twin import make_twin
from ..model import ChatEncoder, PlatoKConfig, PlatoKForCausalLM, load_model
from ..sessions import SYSTEM

_DEFAULT_MAX_TOKENS = 1024


def serve(name_or_path: str, *, host: str = "127.0.0.1", port: int = 8000) -> None:
    """Answer OpenAI's chat API until interrupted. Requests name the model as `name_or_path`."""
    # The server makes its handlers itself, from this name.
    chat_completion.ChatCompletionHandler = _ChatHandler
    _Server(name_or_path, host=host, port=port)


class _Server(Serve):
    def run(self, *args: Any) -> None:
        self.loader = _Loader(self.force_model)
        super().run(*args)


class _Loader(ModelLoader):
    """It is pickled into the process that holds the weights, which thereby imports this package."""

    def __init__(self, name: str) -> None:
        super().__init__()
        model, self.tokenizer = load_model(name)
        self.name, self.config, self.generation_config = name, model.config, model.generation_config
        # Otherwise every reply is greedy, whatever temperature is asked for.
        self.generation_config.update(do_sample=True, top_k=TOP_K)

    def load_config(self, model_id: str) -> tuple[PlatoKConfig, GenerationConfig]:
        return self.config, self.generation_config

    def load_processor(self, model_id: str) -> PreTrainedTokenizerBase:
        return self.tokenizer

    def _load_model(self, model_id: str, **progress: Any) -> PlatoKForCausalLM:
        model = Chatbot.from_pretrained(self.name).model
        return make_twin(model) if can_share_context(model, 0) else model


class _ChatHandler(chat_completion.ChatCompletionHandler):
    def render_messages(self, engine: EngineClient, messages: list[dict], body: dict) -> dict[str, torch.Tensor]:
        """Keep speakers' names, drop the oldest turns of a long history, and keep the reply within the context."""
        chat = self.get_processor_inputs_from_messages(messages, Modality.LLM)
        for message, given in zip(chat, messages, strict=True):
            message.update(name=given.get("name"), role=SYSTEM if given["role"] == "developer" else given["role"])
        wanted = int(body.get("max_completion_tokens") or body.get("max_tokens") or _DEFAULT_MAX_TOKENS)
        encoder = ChatEncoder(engine.processor, engine.model_config)
        ids = torch.tensor([encode(encoder, checked(chat), wanted)])
        body["max_completion_tokens"] = min(wanted, encoder.max_length - ids.shape[1])
        return {"input_ids": ids, "attention_mask": torch.ones_like(ids)}

    def _build_completion(self, request_id: str, content: str, *args: Any, **kwargs: Any) -> dict:
        # As when streaming, a character that the token limit cut in two is left out.
        return super()._build_completion(request_id, content.rstrip("\ufffd"), *args, **kwargs)

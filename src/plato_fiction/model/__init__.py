"""The PlatoK model and its encoder. Importing this registers the model with the Auto classes."""

from transformers import AutoConfig, AutoModel, AutoModelForCausalLM

from .backbones import capabilities
from .configuration_platok import PlatoKConfig
from .conversion import convert, to_plain
from .encoder import ChatEncoder
from .loading import load_config, load_model
from .modeling_platok import PlatoKForCausalLM, PlatoKModel

__all__ = [
    "ChatEncoder",
    "PlatoKConfig",
    "PlatoKForCausalLM",
    "PlatoKModel",
    "capabilities",
    "convert",
    "load_config",
    "load_model",
    "to_plain",
]

AutoConfig.register(PlatoKConfig.model_type, PlatoKConfig, exist_ok=True)
AutoModel.register(PlatoKConfig, PlatoKModel, exist_ok=True)
AutoModelForCausalLM.register(PlatoKConfig, PlatoKForCausalLM, exist_ok=True)

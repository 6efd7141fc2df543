"""Finding, by trial on a few tokens, the settings with which a wrapped backbone gives its old logits."""

import inspect
from itertools import product

import torch
from transformers import DynamicCache

from ..errors import InputError
from .backbones import BACKBONES
from .modeling_platok import PlatoKForCausalLM

#: What configurations call the head's scale and cap. Under one name, some multiply by the scale and some divide.
_SCALES = ("logit_scale", "logits_scaling", "lm_head_multiplier", "output_multiplier", "logits_mup_width_multiplier")
_CAPS = ("final_logit_softcapping", "logits_soft_cap")
_MASKED_LAYERS = {"full_attention", "sliding_attention", "chunked_attention"}
#: The same tokens at another place in a row are rounded differently, so they are allowed this much more.
_LOOSER = 16


@torch.no_grad()
def match_base(model: PlatoKForCausalLM, probe: torch.Tensor, expected: torch.Tensor, name: str) -> None:
    """Set `model.config` so that the logits of `probe`, (1, length), are the `expected` ones, or refuse."""
    config, expected = model.config, expected.float()
    tolerance = _tolerance(model, expected)
    layers = set(getattr(config.text_config, "layer_types", None) or ())
    # Given embeddings alone, Gemma 4 would compare each with its whole vocabulary.
    per_layer = "per_layer_inputs" in inspect.signature(model.model.backbone.forward).parameters
    ways = product([True] if per_layer else [False, True], [True, False] if layers <= _MASKED_LAYERS else [False])
    cause = ""
    for config.needs_token_ids, config.obeys_mask in ways:
        try:
            gap = _match_head(model, _hidden(model, probe), expected)
            is_unproven = config.obeys_mask and config.text_config.model_type not in BACKBONES
            if gap <= tolerance and (not is_unproven or _keeps_samples_apart(model, probe, tolerance)):
                return
            cause = f"its logits would change by up to {gap:.2g}"
        except Exception as error:  # A backbone rejects what it cannot take in any way that it likes.
            cause = f"its layers cannot be run apart from its head ({type(error).__name__}: {error})"
    raise InputError(f"{name} cannot be converted: {cause}.")


@torch.no_grad()
def can_cache(model: PlatoKForCausalLM, probe: torch.Tensor) -> bool:
    """Whether transformers' usual cache gives the next logits of a padded prompt. Some backbones keep their own."""
    if model.config.text_config.model_type in BACKBONES:
        return True
    expected = model.to_logits(_hidden(model, probe)[:, -1:]).float()
    ids, positions = probe.repeat(1, 2), torch.arange(-probe.shape[1], probe.shape[1], device=probe.device)[None]
    try:
        cache = DynamicCache(config=model.config)
        for start, end in ((0, -1), (-1, None)):
            turns = dict.fromkeys(["role_ids", "token_type_ids"], torch.zeros_like(ids[:, start:end]))
            inputs = ids[:, start:end], positions[:, :end] >= 0, positions[:, start:end].clamp(min=0), cache
            logits = model(*inputs, use_cache=True, logits_to_keep=1, **turns).logits
    except Exception:
        return False
    return bool((logits - expected).abs().max() <= _LOOSER * _tolerance(model, expected))


def _tolerance(model: PlatoKForCausalLM, logits: torch.Tensor) -> torch.Tensor:
    return max(1e-4, 2 * torch.finfo(model.dtype).eps) * logits.abs().max()


def _hidden(model: PlatoKForCausalLM, *samples: torch.Tensor) -> torch.Tensor:
    ids = torch.cat(samples, dim=1)
    positions = torch.cat([torch.arange(sample.shape[1], device=ids.device) for sample in samples])[None]
    turns = dict.fromkeys(["role_ids", "token_type_ids"], torch.zeros_like(ids))
    return model.model(ids, position_ids=positions, use_cache=False, **turns).last_hidden_state


def _match_head(model: PlatoKForCausalLM, hidden: torch.Tensor, expected: torch.Tensor) -> float:
    """Choose the scale and cap that come nearest, and return the largest difference that is left."""
    config = model.config
    scales, caps = ([x for key in keys if (x := getattr(config.text_config, key, None))] for keys in (_SCALES, _CAPS))
    gaps = {}
    for head in product([*scales, *(1 / scale for scale in scales), 1.0], [*caps, None]):
        config.logit_scale, config.logit_cap = head
        gaps[head] = (model.to_logits(hidden)[..., : expected.shape[-1]] - expected).abs().max().item()
    config.logit_scale, config.logit_cap = best = min(gaps, key=gaps.__getitem__)
    return gaps[best]


def _keeps_samples_apart(model: PlatoKForCausalLM, probe: torch.Tensor, tolerance: torch.Tensor) -> bool:
    first, second = model.to_logits(_hidden(model, probe, probe)).float().chunk(2, dim=1)
    behind_another = model.to_logits(_hidden(model, probe.flip(1), probe)).float().chunk(2, dim=1)[1]
    return bool(
        (second - behind_another).abs().max() <= tolerance and (second - first).abs().max() <= _LOOSER * tolerance
    )

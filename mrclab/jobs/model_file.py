"""Reads a model from a Hugging Face config.json."""

import json
from pathlib import Path
from typing import Any

from mrclab.errors import BadInput
from mrclab.jobs.models import Model
from mrclab.reading.documents import read_json

MAX_BYTES = 1 << 20
MAX_LAYERS = 1024
MAX_WIDTH = 1 << 24
# Each field, and its names in the configurations of different families.
_NAMES = {
    "layers": ("num_hidden_layers", "n_layer", "n_layers", "num_layers"),
    "hidden": ("hidden_size", "n_embd", "n_embed", "d_model"),
    "heads": ("num_attention_heads", "n_head", "n_heads"),
    "vocabulary": ("vocab_size",),
    "kv_heads": ("num_key_value_heads", "num_kv_heads"),
    "head_size": ("head_dim",),
    "ffn": ("intermediate_size", "n_inner", "ffn_dim", "ffn_hidden_size"),
    "positions": ("n_positions",),
    "experts": ("num_local_experts", "num_experts", "n_routed_experts"),
    "active_experts": ("num_experts_per_tok",),
    "expert_ffn": ("moe_intermediate_size",),
    "shared_ffn": ("shared_expert_intermediate_size",),
    "dense_layers": ("first_k_dense_replace",),
    "extra_layers": ("num_nextn_predict_layers",),
    "query_rank": ("q_lora_rank",),
    "kv_rank": ("kv_lora_rank",),
    "rotary_size": ("qk_rope_head_dim",),
    "value_size": ("v_head_dim",),
}
_NEEDED = ("layers", "hidden", "heads", "vocabulary")
_EXPERT_SPACINGS = ("moe_layer_freq", "decoder_sparse_step", "interleave_moe_layer_step", "expert_layer_period")


def read_model(path: Path) -> Model:
    """`path` is the file, or the folder that holds it."""
    file = path / "config.json" if path.is_dir() else path
    config = read_json(file, MAX_BYTES)
    try:
        if not isinstance(config, dict):
            raise BadInput("it is no config.json, which has keys with values")
        text = config.get("text_config")  # a model that also sees has its language model there
        model = _model_of(config | text if isinstance(text, dict) else config, _name_of(file))
        model.check()
    except BadInput as error:
        raise BadInput(f"{file}: {error}") from None
    return model


def _name_of(file: Path) -> str:
    return file.absolute().parent.name if file.stem == "config" else file.stem.removesuffix("_config")


def _model_of(config: dict[str, Any], name: str) -> Model:
    def number(*keys: str) -> int:
        if (key := next((key for key in keys if config.get(key) is not None), None)) is None:
            return 0
        value, most = config[key], MAX_LAYERS if "layer" in key else MAX_WIDTH
        if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= most or value % 1:
            raise BadInput(f"{key} needs a whole number up to {most:,}, and is {json.dumps(value)[:40]}")
        return int(value)

    if config.get("is_encoder_decoder"):
        raise BadInput("this model has an encoder and a decoder, and a job has one stack of layers")
    keys: dict[str, Any] = {field: number(*names) for field, names in _NAMES.items()}
    if missing := [_NAMES[field][0] for field in _NEEDED if not keys[field]]:
        raise BadInput(f"it does not give {', '.join(missing)}")
    if keys["experts"] and (spacing := next((key for key in _EXPERT_SPACINGS if number(key) > 1), None)):
        raise BadInput(f"with this {spacing} dense layers and experts take turns, and a job has its dense layers first")
    if keys["kv_rank"]:
        keys["head_size"] = number("qk_nope_head_dim") + keys["rotary_size"]
    if config.get("multi_query") and not config.get("new_decoder_architecture"):
        keys["kv_heads"] = 1
    keys["shared_ffn"] += number("n_shared_experts") * keys["expert_ffn"]
    return Model(
        name=name,
        gated="rms_norm_eps" in config or config.get("hidden_act") in ("silu", "swiglu"),
        tied=config.get("tie_word_embeddings") is not False,
        expert_reach=min(1, (number("topk_group") or 1) / (number("n_group") or 1)),
        **keys,
    )

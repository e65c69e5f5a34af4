#!/usr/bin/env python3
"""Add the seeded checkpoints of the less common families to those of model_fixtures.py.

Usage: family_fixtures.py LLAMA_CPP_SOURCE [NAME...]
"""

import shutil
import sys
from typing import Any

import torch
from hybrid_fixtures import GLOBAL, LOCAL, QWEN35
from model_fixtures import OUT, convert, save_logits, seeded

EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 12}
QWEN_EXPERTS = {**EXPERTS, "num_experts": 4, "shared_expert_intermediate_size": 24}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 16}
SLIDING = {"num_hidden_layers": 4, "layer_types": [LOCAL] * 3 + [GLOBAL], "sliding_window": 11}
LATENT = {
    **EXPERTS,
    "num_key_value_heads": 4,
    "qk_rope_head_dim": 8,
    "qk_nope_head_dim": 8,
    "v_head_dim": 32,
    "kv_lora_rank": 32,
    "intermediate_size": 16,
    "moe_intermediate_size": 4,
    "first_k_dense_replace": 1,
    "n_routed_experts": 8,
    "n_shared_experts": 2,
    "n_group": 4,
    "topk_group": 2,
    "routed_scaling_factor": 2.5,
    "max_position_embeddings": 256,
    "rope_scaling": {**YARN, "factor": 16.0, "mscale": 0.707, "mscale_all_dim": 0.707},
}
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "deepseek2": (
        "deepseek_v2",
        {**LATENT, "q_lora_rank": None, "topk_method": "group_limited_greedy"},
    ),
    "deepseek3": ("deepseek_v3", {**LATENT, "q_lora_rank": 16, "num_experts_per_tok": 3}),
    "granite4": (
        "granitemoehybrid",
        {
            "layer_types": ["mamba", "attention"],
            "mamba_n_heads": 1,
            "mamba_d_head": 64,
            "mamba_d_state": 16,
            "mamba_n_groups": 1,
            "intermediate_size": 8,
            "shared_intermediate_size": 16,
            "num_local_experts": 4,
            "num_experts_per_tok": 2,
            "embedding_multiplier": 3.0,
            "residual_multiplier": 0.4,
            "attention_multiplier": 0.2,
            "logits_scaling": 2.0,
        },
    ),
    "nemotronh": (
        "nemotron_h",
        {
            **EXPERTS,
            "num_hidden_layers": 3,
            "hybrid_override_pattern": "M*E",
            "head_dim": 8,
            "mamba_num_heads": 4,
            "mamba_head_dim": 16,
            "ssm_state_size": 16,
            "n_groups": 2,
            "n_routed_experts": 4,
            "moe_shared_expert_intermediate_size": 24,
            "routed_scaling_factor": 2.5,
        },
    ),
    "gemma2": (
        "gemma2",
        {
            "head_dim": 8,
            "query_pre_attn_scalar": 8,
            "sliding_window": 11,
            "attn_logit_softcapping": 2.0,
            "final_logit_softcapping": 3.0,
        },
    ),
    "ministral3": (
        "ministral3",
        {
            "head_dim": 16,
            "max_position_embeddings": 256,
            "rope_parameters": {
                **YARN,
                "factor": 16.0,
                "rope_theta": 1e4,
                "mscale": 1.0,
                "mscale_all_dim": 1.0,
                "beta_fast": 32.0,
                "beta_slow": 1.0,
                "llama_4_scaling_beta": 0.3,
            },
        },
    ),
    "glm4": ("glm4", {"head_dim": 16}),
    "glm4moe": (
        "glm4_moe",
        {
            **EXPERTS,
            "head_dim": 16,
            "n_routed_experts": 4,
            "use_qk_norm": True,
            "attention_bias": True,
            "routed_scaling_factor": 2.5,
        },
    ),
    "qwen3next": (
        "qwen3_next",
        {
            **QWEN35,
            **QWEN_EXPERTS,
            "num_hidden_layers": 2,
            "layer_types": QWEN35["layer_types"][:2],
            "head_dim": 16,
        },
    ),
    "qwen2moe": ("qwen2_moe", QWEN_EXPERTS),
    "minimax": (
        "minimax_m2",
        {
            "head_dim": 16,
            "intermediate_size": 12,
            "num_local_experts": 4,
            "num_experts_per_tok": 2,
            "rotary_dim": 8,
            "partial_rotary_factor": 0.5,
        },
    ),
    "olmo2": ("olmo2", {}),
    "olmo3": (
        "olmo3",
        {
            **SLIDING,
            "intermediate_size": 16,
            "max_position_embeddings": 256,
            "rope_scaling": {**YARN, "factor": 16.0},
        },
    ),
    "cohere2": (
        "cohere2",
        {**SLIDING, "intermediate_size": 16, "logit_scale": 0.25, "rotary_pct": 1.0},
    ),
    "starcoder2": ("starcoder2", {}),
    "biased": ("llama", {"attention_bias": True, "mlp_bias": True}),
}


def write(name: str) -> None:
    model = seeded(*MODELS[name])
    for key, values in model.state_dict().items():
        if key.endswith("correction_bias"):
            values.copy_((0.1 * torch.randn_like(values)).bfloat16())
        elif key.endswith("A_log"):
            values.sub_(2)
        # These add one to a norm's weights.
        elif key.endswith("norm.weight") and "linear_attn" not in key:
            values.sub_(int(name in ("gemma2", "qwen3next")))
    folder = OUT / name
    shutil.rmtree(folder, ignore_errors=True)
    model.save_pretrained(folder)
    (folder / "generation_config.json").unlink()
    save_logits(model, OUT / f"{name}.logits")
    if name == "granite4":
        # The published files have these names, which are all that llama.cpp knows.
        text = (folder / "config.json").read_text().replace("linear_attention", "mamba")
        (folder / "config.json").write_text(text.replace("full_attention", "attention"))
    convert(folder)


if __name__ == "__main__":
    with torch.no_grad():
        for each in sys.argv[2:] or MODELS:
            write(each)

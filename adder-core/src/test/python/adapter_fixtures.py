#!/usr/bin/env python3
"""Write seeded LoRA adapters for some of resources/models, with the logits that peft computes.

The plain one also goes through llama.cpp's converter. Usage: adapter_fixtures.py LLAMA_CPP_SOURCE
"""

import shutil
import subprocess
import sys
from typing import Any

import peft
import torch
import transformers
from model_fixtures import OUT as MODELS
from model_fixtures import save_logits

OUT = MODELS.parent / "adapters"
ADAPTERS: dict[str, dict[str, Any]] = {
    "llama3-plain": {},
    "llama3-patterned": {
        "target_modules": ["q_proj", "v_proj", "up_proj"],
        "use_rslora": True,
        "rank_pattern": {"v_proj": 9},
        "alpha_pattern": {"1.self_attn.v_proj": 1, r"^model\.layers\.0\..*q_proj": 11},
    },
    "gpt2-plain": {"fan_in_fan_out": True},
    "phi3-plain": {},
    "granite-plain": {},
    "gemma3-plain": {"target_modules": r".*language_model.*_proj"},
    "qwen35-plain": {},
}


def main() -> None:
    shutil.rmtree(OUT, ignore_errors=True)
    for name, settings in ADAPTERS.items():
        torch.manual_seed(2)
        base = transformers.AutoModelForCausalLM.from_pretrained(
            MODELS / name.split("-")[0], dtype=torch.float32, attn_implementation="eager"
        )
        usual = {"r": 2, "lora_alpha": 3, "target_modules": "all-linear"}
        model = peft.get_peft_model(base, peft.LoraConfig(**usual | settings)).eval()
        for key, weight in model.named_parameters():
            if "lora_" in key:
                weight.copy_(torch.randn_like(weight) * 0.15)
        model.peft_config["default"].base_model_name_or_path = None
        base.name_or_path = ""
        model.save_pretrained(OUT / name, save_embedding_layers=False)
        (OUT / name / "README.md").unlink()
        save_logits(model, OUT / f"{name}.logits")
    plain = OUT / "llama3-plain"
    options = ["--base", MODELS / "llama3", "--outtype", "f32", "--outfile", f"{plain}.gguf"]
    converter = f"{sys.argv[1]}/convert_lora_to_gguf.py"
    subprocess.run([sys.executable, converter, plain, *options], check=True)


if __name__ == "__main__":
    with torch.no_grad():
        main()

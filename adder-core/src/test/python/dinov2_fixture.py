"""Writes some of what transformers makes of a pattern with facebook/dinov2-small."""

from pathlib import Path

import torch
from transformers import AutoModel

model = AutoModel.from_pretrained("facebook/dinov2-small").eval()
model.layernorm = torch.nn.LayerNorm(384, elementwise_affine=False)
channel, y, x = torch.meshgrid(*(torch.arange(n).double() for n in (3, 518, 518)), indexing="ij")
pixels = torch.sin(x / 9 + channel) * torch.cos(x * y / 3000)
with torch.no_grad():
    states = model(pixels[None].float()).last_hidden_state[0, ::137]
file = Path(__file__).resolve().parent.parent / "resources/models/dinov2.states"
file.write_bytes(states.numpy().astype("<f4").tobytes())

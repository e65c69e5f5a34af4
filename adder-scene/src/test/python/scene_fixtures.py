"""Writes toy.json and expected.npz with the official code. Takes a checkout of nv-tlabs/dvlt."""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import toy
from safetensors.torch import load_file


def main() -> None:
    sys.path.append(str(toy.HERE.parents[3] / "benchmarks"))
    import official_dvlt as official

    official.use_checkout(Path(sys.argv[1]))
    from dvlt.model.dvlt import model as source
    from dvlt.model_components import dinov2

    encoder = partial(dinov2.DinoVisionTransformer, embed_dim=128, depth=2, num_heads=2)
    source._PATCH_EMBED_BUILDERS["toy"] = encoder
    source.DecoderHead = partial(source.DecoderHead, dim_upsample=(64, 32, 32))
    sizes = {"embed_dim": 128, "num_heads": 2, "decoder_embed_dim": 64, "decoder_num_heads": 1}
    model = official.build(patch_embed="toy", camera_head=False, **sizes)
    shapes = {name: list(tensor.shape) for name, tensor in model.state_dict().items()}
    (toy.HERE / "toy.json").write_text(json.dumps(shapes) + "\n")
    expected = {}
    with tempfile.TemporaryDirectory() as folder:
        model.load_state_dict(load_file(toy.write_model(Path(folder) / "model")))
        for case, (photos, size, steps) in toy.CASES.items():
            model.inference_steps = steps
            files = sorted(toy.write_photos(Path(folder) / case, photos).iterdir())
            images = official.prepare(files, size, "cpu")
            for name, values in official.results(images, model.forward_inference(images)).items():
                expected[f"{case} {name}"] = toy.sample(values.numpy())
    np.savez_compressed(toy.HERE / "expected.npz", **expected)


if __name__ == "__main__":
    main()

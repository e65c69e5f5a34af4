#!/usr/bin/env python3
"""Write small pictures as people save them, each with the upright pixels that Pillow reads."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

OUT = Path(__file__).resolve().parent.parent / "resources" / "images"


def save(name: str, image: Image.Image, **options: object) -> None:
    image.save(OUT / name, **options)
    read = ImageOps.exif_transpose(Image.open(OUT / name))
    if read.mode == "I;16":
        # Pillow's own conversion would clip, and not scale.
        read = Image.fromarray((np.asarray(read) / 257).round().astype(np.uint8))
    white = Image.new("RGBA", read.size, "white")
    pixels = Image.alpha_composite(white, read.convert("RGBA")).convert("RGB")
    (OUT / f"{name}.rgb").write_bytes(pixels.tobytes())


def main() -> None:
    OUT.mkdir(parents=True, exist_ok=True)
    y, x = np.mgrid[:10, :14]
    planes = np.stack([18 * x, 25 * y, 250 - 9 * x - 11 * y, 255 - 19 * x], -1).astype(np.uint8)
    clear = Image.fromarray(planes)
    solid = clear.convert("RGB")
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        save(f"turned-{orientation}.jpg", solid, exif=exif, subsampling=0)
        if orientation == 6:
            save("turned.png", solid, exif=exif)
            save("turned.webp", solid, exif=exif, lossless=True)
    save("progressive.jpg", solid, progressive=True, subsampling=0)
    save("cmyk.jpg", solid.convert("CMYK"), quality=95)
    save("grey.jpg", solid.convert("L"))
    save("alpha.png", clear)
    save("grey-alpha.png", clear.convert("LA"))
    save("palette.png", solid.quantize(16), transparency=3)
    save("one-bit.png", solid.convert("1"))
    save("sixteen-bits.png", Image.fromarray((4000 * x + 1000 * y).astype(np.uint16)))
    save("alpha.webp", clear, lossless=True)
    save("lossy.webp", solid.resize((64, 48)), quality=95)


if __name__ == "__main__":
    main()

"""Compares tagmill's embeddings with those of transformers, and fails if they differ too much.

Both sides start from the same decoded pixels and do their own resizing and tokenising.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from hub_model import DINOV2, SIGLIP, ImageTower, embed_texts, fetch
from PIL import Image
from transformers import BitImageProcessorPil, SiglipImageProcessorPil

ROOT = Path(__file__).resolve().parents[2]
REFERENCES = ROOT / "common/vision/src/encoder/tests/references"
WORDS = [
    "dog",
    "a sailing boat",
    "snow",
    "Polar Bear",
    "crème brûlée",
    "t-shirt",
    "people",
    "東京",
    "a 747",
]
TEXTS = [f"a photo of {word}" for word in WORDS] + [
    "sunset",
    "  Two  cats, asleep! ",
    "very " * 70 + "long",
]


def transformers_images(folder: Path, images: list[Image.Image]) -> np.ndarray:
    tower = ImageTower(folder)
    kind = (
        SiglipImageProcessorPil
        if tower.model.config.model_type == "siglip"
        else BitImageProcessorPil
    )
    processor = kind.from_pretrained(folder)
    return np.concatenate(
        [tower(processor(image, return_tensors="pt").pixel_values) for image in images]
    )


def agrees(name: str, tower: str, inputs: list[str], expected: np.ndarray) -> bool:
    cosines = {}
    for precision in ["f32", "int8"]:
        example = [
            "cargo",
            "run",
            "--quiet",
            "-p",
            "tagmill-vision",
            "--example",
            "embed",
        ]
        lines = subprocess.check_output(
            [*example, fetch(name), precision, tower, *inputs], cwd=ROOT
        )
        cosine = cosines[precision] = (
            expected * [json.loads(line) for line in lines.splitlines()]
        ).sum(1)
        print(
            f"{name:32}{tower:7}{precision:6}mean {cosine.mean():.5f}  least {cosine.min():.5f}"
        )
    return bool(cosines["f32"].min() >= 0.999 and cosines["int8"].mean() > 0.995)


def compare(photos: list[Path]) -> bool:
    images = [Image.open(photo).convert("RGB") for photo in photos]
    with tempfile.TemporaryDirectory() as scratch:
        files = [f"{scratch}/{index}.ppm" for index in range(len(images))]
        for image, file in zip(images, files, strict=True):
            image.save(file)
        results = [
            agrees(name, "image", files, transformers_images(fetch(name), images))
            for name in [SIGLIP, DINOV2]
        ]
    return all(
        [*results, agrees(SIGLIP, "text", TEXTS, embed_texts(fetch(SIGLIP), TEXTS))]
    )


def scene() -> Image.Image:
    """A sun over striped ground. The encoder's tests draw the same."""
    y, x = np.mgrid[:300, :420]
    pixels = np.stack([60 + y // 2, 120 + y // 3, 250 - x // 8], -1)
    ground = np.stack([40 + (x + 2 * y) % 48, 90 + (x * y // 64) % 80, 30 + x // 7], -1)
    pixels = np.where((y > 170 + x // 12)[..., None], ground, pixels)
    pixels[(x - 270) ** 2 + (y - 80) ** 2 < 1600] = [255, 220, 70]
    return Image.fromarray(pixels.astype(np.uint8))


def write_references() -> None:
    REFERENCES.mkdir(exist_ok=True)
    for name, embeddings in {
        "siglip-image": transformers_images(fetch(SIGLIP), [scene()]),
        "siglip-text": embed_texts(fetch(SIGLIP), ["A photo of  Crème brûlée!"]),
        "dinov2-image": transformers_images(fetch(DINOV2), [scene()]),
    }.items():
        (REFERENCES / f"{name}.json").write_text(
            f"{[round(float(x), 5) for x in embeddings[0]]}\n"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    job = parser.add_mutually_exclusive_group(required=True)
    job.add_argument("photos", nargs="*", type=Path, default=[])
    job.add_argument(
        "--write-references",
        action="store_true",
        help="renew the vectors that the tests hold",
    )
    arguments = parser.parse_args()
    torch.set_grad_enabled(False)
    if arguments.write_references:
        write_references()
    elif not compare(arguments.photos):
        sys.exit(
            "f32 must reach a cosine of 0.999 on every input, and int8 0.995 on average"
        )


if __name__ == "__main__":
    main()

"""Makes a reference and edited copies of some of its photos, for measuring how well copies are recognised."""

import io
import random
from collections.abc import Callable
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

Edit = Callable[[Image.Image, random.Random], Image.Image]
CAPTION_STYLES = ("banner", "meme", "middle", "frame")


def crop(image: Image.Image, rng: random.Random, share: float) -> Image.Image:
    width, height = round(image.width * share), round(image.height * share)
    left, top = (
        rng.randint(0, image.width - width),
        rng.randint(0, image.height - height),
    )
    return image.crop((left, top, left + width, top + height))


def scale(image: Image.Image, factor: float) -> Image.Image:
    return image.resize(
        (round(image.width * factor), round(image.height * factor)),
        Image.Resampling.LANCZOS,
    )


def rotate(image: Image.Image, rng: random.Random) -> Image.Image:
    return image.rotate(
        rng.uniform(5, 355), Image.Resampling.BICUBIC, expand=rng.random() < 0.5
    )


def recompress(image: Image.Image, rng: random.Random) -> Image.Image:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=rng.randint(10, 30))
    return Image.open(buffer)


def caption(image: Image.Image, rng: random.Random) -> Image.Image:
    """Every photo gets the same words, in one of a few styles."""
    image = image.copy()
    draw, (width, height), style = (
        ImageDraw.Draw(image),
        image.size,
        rng.choice(CAPTION_STYLES),
    )

    def write(text: str, y: float, size: float) -> None:
        font = ImageFont.load_default(size * width)
        draw.text(
            (width / 2, y * height),
            text,
            "white",
            font,
            "mm",
            stroke_width=2,
            stroke_fill="black",
        )

    if style == "banner":
        draw.rectangle((0, 0.82 * height, width, height), "navy")
        write("BREAKING: Quick brown fox jumps", 0.91, 0.058)
    elif style == "meme":
        write("WHEN THE BUILD PASSES", 0.09, 0.078)
        write("ON THE VERY FIRST TRY", 0.91, 0.078)
    elif style == "middle":
        write("Example Stock Photos", 0.44, 0.085)
        write("sample, not for sale", 0.58, 0.085)
    else:
        draw.rectangle(
            (0, 0, width, height),
            outline="black",
            width=round(0.07 * min(width, height)),
        )
        write("Greetings from the seaside", 0.06, 0.055)
        write("Wish you were here! 1987", 0.94, 0.055)
    return image


def combine(image: Image.Image, rng: random.Random) -> Image.Image:
    return recompress(
        caption(rotate(scale(crop(image, rng, 0.5**0.5), 0.75), rng), rng), rng
    )


EDITS: dict[str, Edit] = {
    "half-area": lambda image, rng: crop(image, rng, 0.5**0.5),
    "half-sides": lambda image, rng: crop(image, rng, 0.5),
    "scaled": lambda image, rng: scale(image, rng.choice((0.4, 0.5, 0.75, 1.5, 2))),
    "rotated": rotate,
    "recompressed": recompress,
    "captioned": caption,
    "combined": combine,
}


def make(
    folder: Path, originals: list[Path], others: list[Path], decoys: list[Path]
) -> None:
    """Writes `reference/` and `queries/EDIT/`. A copy has its original's stem; no other two photos share one.

    Every second original is in the reference twice. Half of the decoys go into the reference under a caption,
    and the rest become the queries `unrelated`, under the same captions.
    """
    rng = random.Random(0)

    def save(image: Image.Image, place: str, stem: str) -> None:
        (folder / place).mkdir(parents=True, exist_ok=True)
        image.save(folder / place / f"{stem}.jpg", quality=92)

    for index, path in enumerate(originals):
        image, stem = Image.open(path).convert("RGB"), f"original{index}"
        save(image, "reference/once", stem)
        if index % 2:
            save(scale(image, 0.9), "reference/again", stem)
        for name, edit in EDITS.items():
            save(edit(image, rng), f"queries/{name}", stem)
    for index, path in enumerate(decoys):
        image = caption(
            Image.open(path)
            .convert("RGB")
            .resize((500, 375), Image.Resampling.LANCZOS),
            rng,
        )
        save(
            image,
            "queries/unrelated" if index % 2 else "reference/captioned",
            f"decoy{index}",
        )
    (folder / "reference/others").mkdir()
    for index, path in enumerate(others):
        (folder / f"reference/others/other{index}{path.suffix}").write_bytes(
            path.read_bytes()
        )

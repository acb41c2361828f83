"""The peer: files to tags with Pillow and ONNX Runtime, on the model that export_peer.py wrote."""

import argparse
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

SIDE = 224
# As far as tagmill lets a JPEG shrink while it is decoded.
DRAFT = (336, 336)


def pixels(path: Path) -> np.ndarray:
    with Image.open(path) as file:
        file.draft("RGB", DRAFT)
        ImageOps.exif_transpose(file, in_place=True)
        square = file.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BICUBIC)
    return np.asarray(square, np.float32).transpose(2, 0, 1) / 127.5 - 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument(
        "--threads", type=int, default=1, help="threads that share a batch"
    )
    parser.add_argument("--batch", type=int, default=1)
    arguments = parser.parse_args()

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = arguments.threads
    session = onnxruntime.InferenceSession(
        arguments.model / "int8.onnx", options, ["CPUExecutionProvider"]
    )
    vocabulary = np.load(arguments.model / "words.npz")
    words, vectors = vocabulary["words"], vocabulary["vectors"]

    def tag(paths: list[Path]) -> list[str]:
        (embeddings,) = session.run(
            None, {"pixels": np.stack([pixels(path) for path in paths])}
        )
        best = np.argsort(-(embeddings @ vectors.T))[:, :5]
        return [
            json.dumps({"image": path.name, "tags": words[row].tolist()}) + "\n"
            for path, row in zip(paths, best, strict=True)
        ]

    paths = sorted(arguments.folder.iterdir())
    batches = [
        paths[start : start + arguments.batch]
        for start in range(0, len(paths), arguments.batch)
    ]
    workers = len(os.sched_getaffinity(0)) // arguments.threads
    with ThreadPoolExecutor(workers) as pool, arguments.output.open("w") as output:
        for lines in pool.map(tag, batches):
            output.writelines(lines)


if __name__ == "__main__":
    main()

"""Writes the peer's model to a folder: SigLIP's image tower in ONNX with dynamic int8, and embedded words."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import torch
from hub_model import SIGLIP, ImageTower, embed_texts, fetch
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model

# Scoring words takes no measurable time beside encoding, so a few stand for a full list.
WORDS = [
    "person",
    "dog",
    "cat",
    "bird",
    "horse",
    "car",
    "bicycle",
    "boat",
    "train",
    "chair",
    "food",
    "sky",
]


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    torch.set_grad_enabled(False)
    with tempfile.TemporaryDirectory() as scratch:
        plain, fused = f"{scratch}/plain.onnx", f"{scratch}/fused.onnx"
        torch.onnx.export(
            ImageTower(fetch(SIGLIP)),
            (torch.zeros(2, 3, 224, 224),),
            plain,
            input_names=["pixels"],
            dynamic_axes={"pixels": {0: "batch"}},
            opset_version=17,
            dynamo=False,
        )
        optimize_model(
            plain, "vit", num_heads=12, hidden_size=768, opt_level=0
        ).save_model_to_file(fused)
        # Seven-bit weights cost no time, and keep CPUs without VNNI from saturating.
        quantize_dynamic(
            fused,
            folder / "int8.onnx",
            op_types_to_quantize=["MatMul", "Attention"],
            per_channel=True,
            reduce_range=True,
            weight_type=QuantType.QInt8,
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        )
    vectors = embed_texts(fetch(SIGLIP), [f"a photo of {word}" for word in WORDS])
    np.savez(folder / "words.npz", words=WORDS, vectors=vectors)


if __name__ == "__main__":
    main()

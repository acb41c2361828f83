"""An encoder as transformers runs it, pooled as tagmill pools it."""

from pathlib import Path

import numpy as np
import torch
from huggingface_hub import snapshot_download
from torch.nn.functional import normalize
from transformers import AutoModel, AutoTokenizer

SIGLIP = "google/siglip-base-patch16-224"
DINOV2 = "facebook/dinov2-small"


def fetch(name: str) -> Path:
    return Path(
        snapshot_download(
            name, allow_patterns=["*.json", "model.safetensors", "spiece.model"]
        )
    )


class ImageTower(torch.nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.model = AutoModel.from_pretrained(folder)
        self.eval()

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        if self.model.config.model_type == "siglip":
            return normalize(self.model.vision_model(pixel_values=pixels).pooler_output)
        tokens = self.model(pixel_values=pixels).last_hidden_state
        return normalize(
            torch.cat(
                [normalize(tokens[:, 0]), 0.7 * normalize(tokens[:, 1:].mean(1))], 1
            )
        )


def embed_texts(folder: Path, texts: list[str]) -> np.ndarray:
    tokenizer = AutoTokenizer.from_pretrained(folder)
    ids = tokenizer(
        texts, padding="max_length", truncation=True, return_tensors="pt"
    ).input_ids
    pooled = AutoModel.from_pretrained(folder).text_model(input_ids=ids).pooler_output
    return normalize(pooled).numpy()

"""Google's weights of BERT, as Hugging Face publishes them: safetensors, with PyTorch's names and layout."""

from __future__ import annotations

import json
import re
from pathlib import Path

import numpy as np

from fxstack._core.files import Json

HEADS = (
    "cls.predictions.bias",
    *(f"cls.predictions.transform.{name}" for name in ("dense.weight", "dense.bias")),
    *(f"cls.predictions.transform.LayerNorm.{name}" for name in ("gamma", "beta")),
    *(f"cls.seq_relationship.{name}" for name in ("weight", "bias")),
)
_LAYERS = {  # by the Model Garden's names
    "word_embeddings": "embeddings.word_embeddings",
    "position_embedding": "embeddings.position_embeddings",
    "type_embeddings": "embeddings.token_type_embeddings",
    "layer_norm": "embeddings.LayerNorm",
    "query": "attention.self.query",
    "key": "attention.self.key",
    "value": "attention.self.value",
    "attention_output": "attention.output.dense",
    "self_attention_layer_norm": "attention.output.LayerNorm",
    "intermediate": "intermediate.dense",
    "output": "output.dense",
    "output_layer_norm": "output.LayerNorm",
    "pooler_transform": "pooler.dense",
}


def read(path: Path) -> Json:
    """The arrays by name. The file's hash is checked by now, and it holds only float32."""
    content = np.memmap(path, np.uint8, "r")
    start = 8 + int.from_bytes(content[:8].tobytes(), "little")
    header = json.loads(content[8:start].tobytes())
    return {
        name: content[start:][slice(*entry["data_offsets"])].view("<f4").reshape(entry["shape"])
        for name, entry in header.items()
        if name != "__metadata__"
    }


def encoder_name(variable: str) -> str:
    """The published name of the encoder's variable, such as transformer/layer_0/output/kernel:0."""
    *_, layer, kind = variable.partition(":")[0].split("/")
    block = re.search(r"transformer/layer_(\d+)/", variable)
    place = f"encoder.layer.{block[1]}." if block else ""
    return f"bert.{place}{_LAYERS[layer]}.{'weight' if kind in ('kernel', 'embeddings') else kind}"

#!/usr/bin/env python3
"""Exports the networks of the headline benchmark, each as a case folder for bench.py and check_cases.py.

They are a survey of what people convert, and are kept out of tuning: profile the other scripts' networks.
Each is a single file from PyTorch's TorchScript exporter, so that the optimiser rewrites its weights too.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
import transformers
from export import SIZE, pictures, seeded
from export_transformers import TOKENS, Network, export, photos, tokens
from torch import Tensor, nn

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import harness

BATCH = {0: "batch"}
WORDS = "distilbert/distilbert-base-uncased"


def classifier(name: str) -> Network:
    model = seeded(name)
    sizes = [pictures(1, SIZE, SIZE)], [pictures(2, SIZE, SIZE)]
    return Network(model, lambda x: [model(x)], {"image": BATCH}, ["logits"], *sizes)


def text_encoder(model: nn.Module, vocabulary: str) -> Network:
    return Network(
        model,
        lambda ids, mask: [model(ids, attention_mask=mask)[0]],
        dict.fromkeys(["input_ids", "attention_mask"], TOKENS),
        ["last_hidden_state"],
        tokens(vocabulary, 1, 128),
        tokens(vocabulary, 2, 24),
    )


def trained_encoder(name: str) -> Network:
    return text_encoder(transformers.AutoModel.from_pretrained(name), name)


def deberta() -> Network:
    """As DeBERTa-v3-xsmall, with seeded weights and a smaller vocabulary."""
    config = transformers.DebertaV2Config(
        vocab_size=30522,
        hidden_size=384,
        num_hidden_layers=12,
        num_attention_heads=6,
        intermediate_size=1536,
        relative_attention=True,
        position_buckets=256,
        norm_rel_ebd="layer_norm",
        share_att_key=True,
        pos_att_type=["p2c", "c2p"],
        position_biased_input=False,
    )
    return text_encoder(transformers.DebertaV2Model(config), WORDS)


def dinov2() -> Network:
    model = transformers.AutoModel.from_pretrained("facebook/dinov2-small")
    sizes = [photos(1, SIZE, SIZE)], [photos(2, SIZE, SIZE)]
    return Network(model, lambda x: [model(x)[0]], {"pixel_values": BATCH}, ["last_hidden_state"], *sizes)


def wav2vec2() -> Network:
    model = transformers.Wav2Vec2ForCTC.from_pretrained("facebook/wav2vec2-base-960h")
    sizes = [torch.randn(1, 16000)], [torch.randn(2, 16000)]
    return Network(model, lambda x: [model(x).logits], {"input_values": BATCH}, ["logits"], *sizes)


def unrolled_gru(steps: int = 100, width: int = 256) -> Network:
    """Two layers, a step at a time: thousands of nodes and few weights."""
    cells = nn.ModuleList(nn.GRUCell(width, width) for _ in range(2))

    def call(frames: Tensor) -> list[Tensor]:
        states = [torch.zeros_like(frames[:, 0]) for _ in cells]
        results = []
        for step in range(steps):
            x = frames[:, step]
            for layer, cell in enumerate(cells):
                x = states[layer] = cell(x, states[layer])
            results.append(x)
        return [torch.stack(results, 1)]

    sizes = [torch.randn(1, steps, width)], [torch.randn(2, steps, width)]
    return Network(cells, call, {"frames": BATCH}, ["states"], *sizes)


NETWORKS: dict[str, Callable[[], Network]] = {
    "mnasnet": partial(classifier, "mnasnet1_0"),
    "regnet-x-1.6gf": partial(classifier, "regnet_x_1_6gf"),
    "efficientnet-v2-s": partial(classifier, "efficientnet_v2_s"),
    "resnet101": partial(classifier, "resnet101"),
    "maxvit-t": partial(classifier, "maxvit_t"),
    "swin-v2-t": partial(classifier, "swin_v2_t"),
    "dinov2-small": dinov2,
    "distilbert": partial(trained_encoder, WORDS),
    "mpnet-base": partial(trained_encoder, "sentence-transformers/all-mpnet-base-v2"),
    "deberta-xsmall": deberta,
    "wav2vec2-base": wav2vec2,
    "unrolled-gru": unrolled_gru,
}


def main() -> None:
    args = harness.parse_networks(argparse.ArgumentParser(description=__doc__), NETWORKS)
    torch.set_grad_enabled(False)
    for name in args.names:
        torch.manual_seed(0)
        case = args.folder / name
        case.mkdir(parents=True, exist_ok=True)
        export(NETWORKS[name](), "script", case)
        print(case, flush=True)


if __name__ == "__main__":
    main()

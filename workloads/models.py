"""Records one of the workloads in this folder, on standard output.

It needs torch, torchvision and transformers, and downloads nothing.
"""

import argparse
import random
import sys
from collections.abc import Callable, Sequence

import torch
from recorder import Recorder, recording
from torch import Tensor
from torchvision.models import resnet50
from transformers import DynamicCache, GPT2Config, GPT2LMHeadModel, LlamaConfig, LlamaForCausalLM


def train(
    recorder: Recorder,
    model: torch.nn.Module,
    loss_at: Callable[[int], Tensor],
    optimiser: torch.optim.Optimizer,
    steps: int = 8,
) -> None:
    def step(number: int) -> None:
        loss_at(number).backward()
        optimiser.step()
        optimiser.zero_grad()

    recorder.run([model.train()], steps, step)


def tokens(batch: int, length: int) -> Tensor:
    return torch.zeros(batch, length, dtype=torch.long)


def llama_7b() -> torch.nn.Module:
    config = LlamaConfig(
        num_hidden_layers=32,
        hidden_size=4096,
        intermediate_size=11008,
        num_attention_heads=32,
        num_key_value_heads=32,
    )
    return LlamaForCausalLM(config)


def gpt2_train(recorder: Recorder) -> None:
    config = GPT2Config(n_layer=36, n_embd=1280, n_head=20, attn_pdrop=0, use_cache=False)
    model = GPT2LMHeadModel(config)
    optimiser = torch.optim.AdamW(model.parameters(), foreach=True)
    train(recorder, model, lambda _: model(x := tokens(4, 1024), labels=x).loss, optimiser)


def resnet_train(recorder: Recorder) -> None:
    model = resnet50()

    def loss_at(_: int) -> Tensor:
        logits = model(torch.zeros(256, 3, 224, 224))
        return torch.nn.functional.cross_entropy(logits, tokens(1, 256)[0])

    optimiser = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9, foreach=True)
    train(recorder, model, loss_at, optimiser)


def llama_tune(recorder: Recorder, lengths: Sequence[int] = (1024,) * 8) -> None:
    model = llama_7b().requires_grad_(False)
    tuned = [p.requires_grad_() for name, p in model.named_parameters() if "layernorm" in name]
    train(
        recorder,
        model,
        lambda step: model(x := tokens(1, lengths[step]), labels=x, use_cache=False).loss,
        torch.optim.AdamW(tuned, foreach=True),
        len(lengths),
    )


def llama_tune_ragged(recorder: Recorder) -> None:
    llama_tune(recorder, [random.Random(step).randrange(600, 1100) for step in range(10)])


def llama_decode(recorder: Recorder) -> None:
    model = llama_7b().eval()
    cache = DynamicCache(config=model.config)

    def step(number: int) -> None:
        model(tokens(1, 1 if number else 512), cache=cache, logits_to_keep=1)

    with torch.no_grad():
        recorder.run([model], 12, step)


def llama_prefill(recorder: Recorder) -> None:
    model = llama_7b().eval()
    with torch.no_grad():
        recorder.run(
            [model], 8, lambda _: model(tokens(2, 2048), use_cache=False, logits_to_keep=1)
        )


MODELS: dict[str, Callable[[Recorder], None]] = {
    "gpt2-train": gpt2_train,
    "resnet-train": resnet_train,
    "llama-tune": llama_tune,
    "llama-tune-ragged": llama_tune_ragged,
    "llama-prefill": llama_prefill,
    "llama-decode": llama_decode,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=MODELS)
    name = parser.parse_args().name
    torch.set_default_dtype(torch.bfloat16)
    with recording(sys.stdout) as recorder:
        MODELS[name](recorder)


if __name__ == "__main__":
    main()

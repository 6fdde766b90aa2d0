"""Continues a text with GPT-2, always taking the likeliest word. It downloads the weights.

pip install huggingface_hub safetensors "tokenizers>=1"
JAX_PLATFORMS=xla_exec python gpt2.py "The best way to learn is"
"""

import argparse
import functools
import json
import time
from pathlib import Path

import jax
import jax.numpy as jnp
from huggingface_hub import snapshot_download
from jax import Array, lax
from safetensors.numpy import load_file
from tokenizers import Tokenizer

Weights = dict[str, Array]
Memory = tuple[Array, Array]  # one layer's keys and values, by position and head


def dense(weights: Weights, name: str, x: Array) -> Array:
    return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]


def normalize(weights: Weights, name: str, x: Array) -> Array:
    return jax.nn.standardize(x) * weights[f"{name}.weight"] + weights[f"{name}.bias"]


def attend(x: Array, memory: Memory, start: Array | int) -> tuple[Array, Memory]:
    """`x` holds the query, key and value of each position from `start` on."""
    query, key, value = (part.reshape(len(x), *memory[0].shape[1:]) for part in jnp.split(x, 3, 1))
    keys = lax.dynamic_update_slice_in_dim(memory[0], key, start, 0)
    values = lax.dynamic_update_slice_in_dim(memory[1], value, start, 0)
    is_past = jnp.arange(len(keys)) <= start + jnp.arange(len(x))[:, None]
    mixed = jax.nn.dot_product_attention(query, keys, values, mask=is_past[None])
    return mixed.reshape(len(x), -1), (keys, values)


def predict(
    weights: Weights, tokens: Array, memories: list[Memory], start: Array | int
) -> tuple[Array, list[Memory]]:
    """The token after `tokens`, which stand from position `start` on."""
    positions = lax.dynamic_slice_in_dim(weights["wpe.weight"], start, len(tokens))
    x = weights["wte.weight"][tokens] + positions
    updated = []
    for layer, memory in enumerate(memories):
        y = dense(weights, f"h.{layer}.attn.c_attn", normalize(weights, f"h.{layer}.ln_1", x))
        y, memory = attend(y, memory, start)
        x += dense(weights, f"h.{layer}.attn.c_proj", y)
        y = dense(weights, f"h.{layer}.mlp.c_fc", normalize(weights, f"h.{layer}.ln_2", x))
        x += dense(weights, f"h.{layer}.mlp.c_proj", jax.nn.gelu(y))
        updated.append(memory)
    return jnp.argmax(weights["wte.weight"] @ normalize(weights, "ln_f", x[-1])), updated


@functools.partial(jax.jit, static_argnames=("count", "layers", "heads"))
def generate(weights: Weights, prompt: Array, count: int, layers: int, heads: int) -> Array:
    def step(
        state: tuple[Array, list[Memory]], position: Array
    ) -> tuple[tuple[Array, list[Memory]], Array]:
        token, memories = state
        return predict(weights, token[None], memories, position), token

    blank = jnp.zeros((len(prompt) + count, heads, weights["wte.weight"].shape[1] // heads))
    first = predict(weights, prompt, [(blank, blank)] * layers, 0)
    return lax.scan(step, first, len(prompt) + jnp.arange(count))[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("prompt", nargs="?", default="A compiler is a program that translates")
    parser.add_argument("--tokens", type=int, default=40)
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a hub name, or a folder")
    options = parser.parse_args()

    folder = Path(options.model)
    if not folder.is_dir():
        files = ["config.json", "tokenizer.json", "model.safetensors"]
        folder = Path(snapshot_download(options.model, allow_patterns=files))
    config = json.loads((folder / "config.json").read_text())
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
    prompt = list(tokenizer.encode(options.prompt).ids)
    if not prompt or not 0 < options.tokens <= config["n_positions"] - len(prompt):
        parser.error(f"give a prompt, and keep the whole text to {config['n_positions']} tokens")
    weights = {
        name.removeprefix("transformer."): jnp.asarray(array)
        for name, array in load_file(folder / "model.safetensors").items()
    }

    start = time.perf_counter()
    shape = config["n_layer"], config["n_head"]
    tokens = generate(weights, jnp.array(prompt), options.tokens, *shape).tolist()
    seconds = time.perf_counter() - start
    print(options.prompt + tokenizer.decode(tokens))
    print(f"{len(tokens)} tokens on {jax.devices()[0]!r} in {seconds:.1f} s, with the compile")


if __name__ == "__main__":
    main()

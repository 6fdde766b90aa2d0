"""Chats with SmolLM2, always taking the likeliest word. It downloads the weights.

pip install huggingface_hub safetensors "tokenizers>=1"
JAX_PLATFORMS=xla_exec python chat.py --weights int8

Each line of the input is one message. Ctrl-D ends the conversation.
"""

import argparse
import contextlib
import functools
import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

try:
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HFValidationError
    from safetensors import SafetensorError
    from safetensors.flax import load_file
    from tokenizers import CompiledTokenizer, Tokenizer
except ImportError as error:
    sys.exit(f'{error}. Run: pip install huggingface_hub safetensors "tokenizers>=1"')

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = ["config.json", "tokenizer.json", "model.safetensors"]
SYSTEM = "<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face"
TURN = "<|im_end|>\n<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
TABLE = "model.embed_tokens.weight"  # it both embeds tokens and scores them
GROUP = 32  # this many int4 weights share a scale
CHUNK = 8  # a message is read this many tokens at a time, so two programs serve every length

Config = dict[str, Any]
Weight = Array | tuple[Array, Array]  # bf16 values, or integers and their scales
Weights = dict[str, Weight]
Cache = tuple[Array, Array]  # one layer's keys and values, by position and head


@functools.partial(jax.jit, static_argnames="kind")
def quantize(weight: Array, kind: str) -> Weight:
    if kind == "bf16" or weight.ndim == 1:
        return weight.astype(jnp.bfloat16)
    weight = weight.astype(jnp.float32)
    if kind == "int8":
        scale = abs(weight).max(-1, keepdims=True) / 127
        return jnp.rint(weight / jnp.where(scale, scale, 1)).astype(jnp.int8), scale
    # The weight of a group that is furthest from zero becomes -8, whatever its sign.
    groups = weight.reshape(len(weight), -1, GROUP)
    low, high = groups.min(-1, keepdims=True), groups.max(-1, keepdims=True)
    scale = jnp.where(high > -low, high, low) / -8
    nibbles = (jnp.rint(groups / jnp.where(scale, scale, 1)).clip(-8, 7) + 8).astype(jnp.uint8)
    return nibbles[..., : GROUP // 2] | nibbles[..., GROUP // 2 :] << 4, scale


def widen(weight: Weight) -> Array:
    """The weight in f32. The compiler does this inside the product that reads it."""
    if not isinstance(weight, tuple):
        return weight.astype(jnp.float32)
    values, scale = weight
    if values.dtype == jnp.uint8:
        values = jnp.concatenate([values & 15, values >> 4], -1).astype(jnp.int8) - 8
    return (values.astype(jnp.float32) * scale).reshape(len(values), -1)


def predict(
    config: Config, weights: Weights, caches: list[Cache], tokens: Array, start: Array
) -> tuple[Array, list[Cache]]:
    """The logits of the token after `tokens`, which stand from position `start` on."""
    positions = start + jnp.arange(len(tokens))
    context, _, head_size = caches[0][0].shape
    is_past = jnp.arange(context) <= positions[:, None]
    frequencies = config["rope_theta"] ** -(jnp.arange(0, head_size, 2) / head_size)
    angles = positions[:, None, None] * frequencies
    cos, sin = jnp.cos(angles), jnp.sin(angles)

    def rotate(x: Array) -> Array:
        a, b = jnp.split(x, 2, -1)
        return jnp.concatenate([a * cos - b * sin, b * cos + a * sin], -1)

    def linear(name: str, x: Array) -> Array:
        return x @ widen(weights[f"model.{name}.weight"]).T

    def normalize(name: str, x: Array) -> Array:
        scale = lax.rsqrt((x * x).mean(-1, keepdims=True) + config["rms_norm_eps"])
        return x * scale * widen(weights[f"model.{name}.weight"])

    def attend(name: str, x: Array, cache: Cache) -> tuple[Array, Cache]:
        q, k, v = (linear(f"{name}.{n}_proj", x).reshape(len(x), -1, head_size) for n in "qkv")
        keys = lax.dynamic_update_slice_in_dim(cache[0], rotate(k), start, 0)
        values = lax.dynamic_update_slice_in_dim(cache[1], v, start, 0)
        mixed = jax.nn.dot_product_attention(rotate(q), keys, values, mask=is_past[None])
        return linear(f"{name}.o_proj", mixed.reshape(len(x), -1)), (keys, values)

    x = widen(jax.tree.map(lambda part: part[tokens], weights[TABLE]))
    updated = []
    for index, cache in enumerate(caches):
        layer = f"layers.{index}"
        y, cache = attend(f"{layer}.self_attn", normalize(f"{layer}.input_layernorm", x), cache)
        x += y
        y = normalize(f"{layer}.post_attention_layernorm", x)
        y = jax.nn.silu(linear(f"{layer}.mlp.gate_proj", y)) * linear(f"{layer}.mlp.up_proj", y)
        x += linear(f"{layer}.mlp.down_proj", y)
        updated.append(cache)
    return linear("embed_tokens", normalize("norm", x[-1:]))[0], updated


class Conversation:
    """A model, and the keys and values of the `length` tokens that it has read."""

    def __init__(self, config: Config, weights: Weights, context: int) -> None:
        self.weights, self.context, self.end = weights, context, config["eos_token_id"]
        self.predict = jax.jit(functools.partial(predict, config), donate_argnames="caches")
        head_size = config["hidden_size"] // config["num_attention_heads"]
        shape = context, config["num_key_value_heads"], head_size
        layers = range(config["num_hidden_layers"])
        self.caches = [(jnp.zeros(shape), jnp.zeros(shape)) for _ in layers]
        self.length = 0
        self.read([0] * (CHUNK + 1)).block_until_ready()  # compiles, so that no reply waits for it
        self.length = 0

    def read(self, tokens: list[int]) -> Array:
        """Adds the tokens to the conversation, and returns the logits of the next one."""
        while tokens:
            count = CHUNK if len(tokens) >= CHUNK else 1
            chunk, tokens = jnp.array(tokens[:count]), tokens[count:]
            logits, self.caches = self.predict(self.weights, self.caches, chunk, self.length)
            self.length += count
        return logits

    def reply(self, logits: Array, limit: int) -> Iterator[int]:
        for _ in range(min(limit, self.context - self.length)):
            token = int(logits.argmax())
            if token == self.end:
                return
            yield token
            logits = self.read([token])


def load(model: str, kind: str) -> tuple[Config, CompiledTokenizer, Weights]:
    folder = Path(model)
    if not folder.is_dir():
        folder = Path(snapshot_download(model, allow_patterns=FILES))
    if missing := [name for name in FILES if not (folder / name).is_file()]:
        raise ValueError(f"it has no {' or '.join(missing)}")
    config = json.loads((folder / "config.json").read_bytes())
    needed = {"model_type": "llama", "tie_word_embeddings": True, "rope_scaling": None}
    for name, value in needed.items():
        if config.get(name) != value:
            raise ValueError(f"its {name} is {config.get(name)}, and this program needs {value}")
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
    # Four bits are too few for the table, whose errors go straight into the logits.
    weights = {
        name: quantize(weight, "int8" if (name, kind) == (TABLE, "int4") else kind)
        for name, weight in load_file(folder / "model.safetensors").items()
    }
    return config, tokenizer, weights


def messages() -> Iterator[str]:
    with contextlib.suppress(EOFError):
        while True:
            if message := input("> " if sys.stdin.isatty() else "").strip():
                yield message


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default=MODEL, help="a hub name, or a folder")
    parser.add_argument("--weights", choices=["bf16", "int8", "int4"], default="bf16")
    parser.add_argument("--context", type=int, default=1024, help="most tokens in a conversation")
    parser.add_argument("--tokens", type=int, default=256, help="most tokens in a reply")
    options = parser.parse_args()

    try:
        config, tokenizer, weights = load(options.model, options.weights)
    except HFValidationError:
        sys.exit(f"{options.model} is neither a folder nor a hub name")
    except (OSError, ValueError, SafetensorError) as error:
        sys.exit(f"cannot load {options.model}: {error}")
    longest = config["max_position_embeddings"]
    if options.tokens < 1 or not CHUNK < options.context <= longest:
        parser.error(f"--tokens must be positive, and --context from {CHUNK + 1} to {longest}")
    conversation = Conversation(config, weights, options.context)
    full = f"the context of {options.context} tokens is full: start again, or raise --context"

    for message in messages():
        text = ("" if conversation.length else SYSTEM) + TURN.format(message)
        prompt = list(tokenizer.encode(text, add_special_tokens=False).ids)
        if conversation.length + len(prompt) >= options.context:
            sys.exit(full)
        logits = conversation.read(prompt).block_until_ready()
        stream, count, start = tokenizer.decode_stream(), 0, time.perf_counter()
        for token in conversation.reply(logits, options.tokens):
            print(stream.step(token) or "", end="", flush=True)
            count += 1
        rate = count / (time.perf_counter() - start)
        print(f"\n[{count} tokens on {jax.devices()[0]!r}, {rate:.1f} tokens a second]")
        if conversation.length == options.context:
            sys.exit(full)


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        main()

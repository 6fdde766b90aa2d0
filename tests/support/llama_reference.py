"""A Llama model's forward pass in NumPy: the whole text at once, in f64, with no cache."""

import numpy as np


def rounded(name, weight, kind):
    """The values that a weight has when examples/chat.py stores it as `kind`."""
    weight = np.asarray(weight, np.float32)
    if kind == "bf16" or weight.ndim == 1:
        return weight
    by_row = kind == "int8" or "embed_tokens" in name
    groups = weight if by_row else weight.reshape(-1, 32)
    ordered = np.sort(groups)
    peak = np.take_along_axis(ordered, abs(ordered).argmax(1)[:, None], 1)
    step = np.where(peak == 0, 1, abs(peak) / 127 if by_row else peak / -8)
    levels = np.rint(groups / step)
    return ((levels if by_row else np.minimum(levels, 7)) * step).reshape(weight.shape)


def logits(config, tensors, kind, tokens):
    """The logits after each of the tokens."""
    count, heads = len(tokens), config["num_attention_heads"]
    half = config["hidden_size"] // heads // 2
    angles = np.outer(np.arange(count), config["rope_theta"] ** (-np.arange(half) / half))

    def weight(name):
        return rounded(name, tensors[f"model.{name}.weight"], kind).astype(float)

    def norm(x, name):
        return x / np.sqrt((x**2).mean(1, keepdims=True) + config["rms_norm_eps"]) * weight(name)

    def by_head(x):
        x = x.reshape(count, -1, 2 * half).swapaxes(0, 1)
        return x.repeat(heads // len(x), 0)

    def turned(x):
        return (x[..., :half] + 1j * x[..., half:]) * np.exp(1j * angles)

    table = weight("embed_tokens")
    x = table[tokens]
    for layer in (f"layers.{i}" for i in range(config["num_hidden_layers"])):
        h = norm(x, f"{layer}.input_layernorm")
        q, k, v = (by_head(h @ weight(f"{layer}.self_attn.{n}_proj").T) for n in "qkv")
        scores = (turned(q) @ turned(k).conj().mT).real / np.sqrt(2 * half)
        shares = np.tril(np.exp(scores))
        mixed = (shares / shares.sum(2, keepdims=True) @ v).swapaxes(0, 1).reshape(count, -1)
        x = x + mixed @ weight(f"{layer}.self_attn.o_proj").T
        h = norm(x, f"{layer}.post_attention_layernorm")
        gate, up = (h @ weight(f"{layer}.mlp.{n}_proj").T for n in ("gate", "up"))
        x = x + (gate / (1 + np.exp(-gate)) * up) @ weight(f"{layer}.mlp.down_proj").T
    return norm(x, "norm") @ table.T

"""The programs of models.py as users of PyTorch and ONNX Runtime run them, on the same values.

A loader takes a program's arguments, and returns a call. What such a user does once, such as
choosing layouts, folding a norm or packing weights, is done by the loader and is not timed.
tests/requirements/peers.txt lists what this needs.
"""

import os
import tempfile
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import onnxruntime
import torch
import torch.nn.functional as F
from models import WIDTH
from torch import Tensor
from workloads import Tree

# One that is exported may be given the model's last argument again, as the graph's input.
Call = Callable[..., Tree]
Loader = Callable[..., Call]

LOADERS: dict[str, dict[str, Loader]] = {}  # by the model's name, and then the peer's


def to_tensor(array: np.ndarray) -> Tensor:
    if array.dtype.name == "bfloat16":
        return torch.tensor(array.astype(np.float32)).bfloat16()
    return torch.tensor(array)


def to_array(result: Any) -> np.ndarray:
    return result.detach().float().numpy() if isinstance(result, Tensor) else result


def eager(build: Loader) -> Loader:
    return lambda *arguments: build(*jax.tree.map(to_tensor, arguments))


def exported(build: Loader) -> Loader:
    """The last argument is the graph's input, and the others are its weights."""

    def load(*arguments: Tree) -> Call:
        function = eager(build)(*arguments)

        class Model(torch.nn.Module):
            def forward(self, x: Tree) -> Tree:
                return function(x)

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = len(os.sched_getaffinity(0))
        with tempfile.TemporaryDirectory() as folder:
            example, path = jax.tree.map(to_tensor, arguments[-1]), f"{folder}/model.onnx"
            torch.onnx.export(Model().eval(), (example,), path, verbose=False)
            session = onnxruntime.InferenceSession(path, options)
        names = [given.name for given in session.get_inputs()]
        feeds = dict(zip(names, jax.tree.leaves(arguments[-1]), strict=True))
        return lambda: session.run(None, feeds)

    return load


def peer(name: str, exports: bool = False) -> Callable[[Loader], Loader]:
    """ONNX Runtime takes the programs that do inference in f32."""

    def register(build: Loader) -> Loader:
        LOADERS[name] = {"PyTorch": eager(build)}
        if exports:
            LOADERS[name]["ONNX Runtime"] = exported(build)
        return build

    return register


def attention(q: Tensor, k: Tensor, v: Tensor, is_causal: bool = False) -> Tensor:
    q, k, v = (t.transpose(1, 2) for t in (q, k, v))
    is_grouped = q.shape[1] != k.shape[1]
    heads = F.scaled_dot_product_attention(q, k, v, is_causal=is_causal, enable_gqa=is_grouped)
    return heads.transpose(1, 2)


def rms_norm(x: Tensor) -> Tensor:
    return F.rms_norm(x, (WIDTH,), eps=1e-5)


def llama(layers: Tree, x: Tensor) -> Tensor:
    for layer in layers:
        h = rms_norm(x)
        q, k, v = (F.linear(h, layer[name]).unflatten(-1, (-1, 64)) for name in "qkv")
        x = x + F.linear(attention(q, k, v, is_causal=True).flatten(2), layer["o"])
        h = rms_norm(x)
        gated = F.silu(F.linear(h, layer["gate"])) * F.linear(h, layer["up"])
        x = x + F.linear(gated, layer["down"])
    return x


@peer("generate_stacked")
def generate(layers: Tree, cache: Tree, start: Tensor) -> Call:
    """The cache is updated in place, and each call writes the same values."""
    count, _, context, _ = cache[0].shape

    def run(x: Tensor = start) -> Tensor:
        for position in range(context - 4, context):
            for i in range(count):
                w = {name: stack[i] for name, stack in layers.items()}
                h = rms_norm(x)
                for c, name in zip(cache, "kv", strict=True):
                    c[i, :, position] = (h @ w[name]).view(3, 64)
                k, v = (c[None, i, :, : position + 1] for c in cache)
                heads = F.scaled_dot_product_attention((h @ w["q"]).view(1, 3, 3, 64), k, v)
                x = x + heads.flatten() @ w["o"]
                h = rms_norm(x)
                x = x + (F.silu(h @ w["gate"]) * (h @ w["up"])) @ w["down"]
        return x

    return run


@peer("prefill_f32", exports=True)
def prefill(layers: Tree, start: Tensor) -> Call:
    return lambda x=start: llama(layers, x)


@peer("minilm_f32", exports=True)
@peer("vit_bf16")
def encoder(layers: Tree, start: Tensor) -> Call:
    layers = [{name: (w.T.contiguous(), b) for name, (w, b) in layer.items()} for layer in layers]

    def run(x: Tensor = start) -> Tensor:
        for layer in layers:
            q, k, v = (F.linear(x, *layer[name]).unflatten(-1, (12, -1)) for name in "qkv")
            x = F.layer_norm(x + F.linear(attention(q, k, v).flatten(2), *layer["o"]), x.shape[-1:])
            hidden = F.gelu(F.linear(x, *layer["up"]))
            x = F.layer_norm(x + F.linear(hidden, *layer["down"]), x.shape[-1:])
        return x

    return run


@peer("mlp_w8a8")
def quantized_mlp(up: Tree, down: Tree, x: Tensor) -> Call:
    def dense(x: Tensor, w: Tensor, scale: Tensor) -> Tensor:
        step = x.abs().amax(-1, keepdim=True) / 127
        return torch._int_mm((x / step).round_().to(torch.int8), w) * step * scale

    return lambda: x + dense(F.gelu(dense(x, *up), approximate="tanh"), *down)


def with_norms_folded(blocks: Tree) -> Tree:
    def lay_out(w: Tensor) -> Tensor:
        return w.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)

    return [[(lay_out(w * scale), shift) for w, scale, shift in block] for block in blocks]


def conv(x: Tensor, params: Tree, stride: int = 1) -> Tensor:
    w, shift = params
    return F.conv2d(x, w, shift, stride, w.shape[-1] // 2, groups=x.shape[1] // w.shape[1])


@peer("resnet_f32", exports=True)
@peer("resnet_bf16")
def resnet(blocks: Tree, images: Tree) -> Call:
    blocks = with_norms_folded(blocks)

    def bottleneck(block: Tree, x: Tensor) -> Tensor:
        x = x.permute(0, 3, 1, 2)
        y = conv(conv(conv(x, block[0]).relu_(), block[1]).relu_(), block[2])
        return y.add_(x).relu_().permute(0, 2, 3, 1)

    return lambda images=images: list(map(bottleneck, blocks, images))


@peer("mobilenet_f32", exports=True)
def mobilenet(blocks: Tree, image: Tensor) -> Call:
    blocks = with_norms_folded(blocks)

    def run(image: Tensor = image) -> Tensor:
        x = image.permute(0, 3, 1, 2)
        for (expand, depthwise, project), stride in zip(blocks, (2, 1) * 3, strict=True):
            y = F.relu6(conv(x, expand), inplace=True)
            y = conv(F.relu6(conv(y, depthwise, stride), inplace=True), project)
            x = x + y if stride == 1 else y
        return x.permute(0, 2, 3, 1)

    return run


@peer("attention_2048_grad")
def attention_grad(q: Tensor, k: Tensor, v: Tensor, target: Tensor) -> Call:
    qkv = [t.requires_grad_() for t in (q, k, v)]
    return lambda: torch.autograd.grad((attention(*qkv, is_causal=True) * target).sum(), qkv)


@peer("lm_head_grad")
def lm_head_grad(table: Tensor, tokens: Tensor, targets: Tensor) -> Call:
    table.requires_grad_()

    def run() -> Tree:
        x = F.layer_norm(F.embedding(tokens, table), table.shape[1:])
        loss = F.cross_entropy(F.linear(x, table), targets.long())
        return loss, torch.autograd.grad(loss, table)

    return run


@peer("lora_bf16_grad")
def lora_grad(adapters: Tree, layers: Tree, x: Tensor) -> Call:
    leaves = [t.requires_grad_() for t in jax.tree.leaves(adapters)]

    def run() -> Tree:
        tuned = [
            layer | {n: layer[n] + (b @ a).bfloat16() for n, (b, a) in adapter.items()}
            for layer, adapter in zip(layers, adapters, strict=True)
        ]
        return torch.autograd.grad(llama(tuned, x).float().square().mean(), leaves)

    return run


@peer("moe_ragged_dot")
def moe(router: Tensor, up: Tensor, down: Tensor, x: Tensor) -> Call:
    def run() -> Tensor:
        gates, experts = (x @ router).softmax(-1).topk(2)
        total = torch.zeros_like(x)
        for e in range(len(up)):
            rows, slots = torch.where(experts == e)
            total.index_add_(0, rows, F.silu(x[rows] @ up[e]) @ down[e] * gates[rows, slots, None])
        return total

    return run

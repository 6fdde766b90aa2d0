"""Layers and losses beyond the usual transformer."""

import jax
import jax.numpy as jnp
from jax import lax

from sweep_programs.registry import Array, program, trace


@program("f[t,d] f[3,d,d]", "gv")
def gru(x: Array, w: Array) -> Array:
    def step(h: Array, x: Array) -> Array:
        update, reset = jax.nn.sigmoid(x + h @ w[:2] / 8)
        return update * h + (1 - update) * jnp.tanh(x + (reset * h) @ w[2] / 8)

    return trace(step, x[0], x)


@program("f[t,d] p[d,16] f[t,16]", "g")
def selective_scan(x: Array, decay: Array, gate: Array) -> Array:
    step = jax.nn.softplus(x)[..., None]
    states = trace(
        lambda h, s: s[0] * h + s[1],
        decay * 0,
        (jnp.exp(-step * decay), step * gate[:, None] * x[..., None]),
    )
    return jnp.einsum("tdn,tn->td", states, gate)


@program("f[t,4,16]", "g")
def linear_attention(x: Array) -> Array:
    features = jax.nn.elu(x) + 1
    return jnp.einsum("thd,thde->the", features, jnp.einsum("thd,the->thde", features, x).cumsum(0))


@program("f[t,4,64]", "gv")
def rotary_embedding(x: Array) -> Array:
    angle = (jnp.arange(len(x))[:, None, None] * 0.75 ** jnp.arange(32)).astype(x.dtype)
    even, odd = x[..., ::2], x[..., 1::2]
    return jnp.stack(
        [
            even * jnp.cos(angle) - odd * jnp.sin(angle),
            even * jnp.sin(angle) + odd * jnp.cos(angle),
        ],
        -1,
    ).reshape(x.shape)


@program("f[8,d,d,24] p[24]", "g")
def batch_normalization(x: Array, scale: Array) -> Array:
    return jax.nn.relu((x - x.mean((0, 1, 2))) * lax.rsqrt(x.var((0, 1, 2)) + 1e-5) * scale)


@program("f[4,32,d,d]", "g")
def group_normalization(x: Array) -> Array:
    return jax.nn.silu(jax.nn.standardize(x.reshape(4, 8, -1)).reshape(x.shape))


@program("f[b,d] k", "gs")
def dropout(x: Array, key: Array) -> Array:
    return jnp.where(jax.random.bernoulli(key, 0.9, x.shape), x / 0.9, 0)


@program("f[b,d] ib[a,20]", "g")
def embedding_bag(table: Array, words: Array) -> Array:
    return table[words].mean(1)


@program("f[b,16] ib[a,12]", "g")
def factorization_machine(table: Array, fields: Array) -> Array:
    chosen = table[fields]
    return (chosen.sum(1) ** 2 - (chosen**2).sum(1)).sum(-1)


@program("f[a,d] f[a,d]", "gv")
def contrastive_loss(x: Array, y: Array) -> Array:
    logits = (x / jnp.linalg.norm(x, axis=1, keepdims=True)) @ y.T
    return -jnp.diag(jax.nn.log_softmax(logits, 0) + jax.nn.log_softmax(logits, 1)).mean()


@program("f[b,d] id[b]", "gv")
def focal_loss(logits: Array, labels: Array) -> Array:
    p = (jax.nn.softmax(logits) * jax.nn.one_hot(labels, logits.shape[1], dtype=logits.dtype)).sum(
        1
    )
    return -((1 - p) ** 2 * jnp.log(p)).mean()


@program("f[t,d]", "gv")
def ctc_forward(scores: Array) -> Array:
    return trace(
        lambda alpha, s: (
            s + jnp.logaddexp(alpha, jnp.logaddexp(jnp.roll(alpha, 1), jnp.roll(alpha, 2)))
        ),
        scores[0],
        scores,
    )[-1]


@program("f[b,d] f[128,d]", "g")
def vector_quantization(x: Array, codes: Array) -> Array:
    nearest = codes[((codes**2).sum(1) - 2 * x @ codes.T).argmin(1)]
    return ((lax.stop_gradient(nearest) - x) ** 2).mean()


@program("f[b,2] f[4,3,32]", "g")
def coupling_flow(x: Array, layers: Array) -> Array:
    def step(x: Array, w: Array) -> Array:
        hidden = jnp.tanh(x[:, :1] * w[0])
        return jnp.stack(
            [x[:, 1] * jnp.exp(jnp.tanh(hidden @ w[1] / 8)) + hidden @ w[2] / 8, x[:, 0]], 1
        )

    return trace(step, x, layers)[-1]


@program("f[32,32] f[2,32] p[a,2]", "g")
def physics_residual(w: Array, first: Array, points: Array) -> Array:
    def field(x: Array) -> Array:
        return jnp.tanh(jnp.tanh(x @ first) @ w / 6).sum()

    return (jax.vmap(lambda x: jnp.trace(jax.hessian(field)(x)))(points) ** 2).mean()


@program("f[d,d] f[a,d]", "v")
def clipped_example_gradients(w: Array, x: Array) -> Array:
    each = jax.vmap(jax.grad(lambda w, x: jnp.tanh(x @ w / 8).sum()), (None, 0))(w, x)
    return (each / jnp.maximum(1, jnp.linalg.norm(each, axis=(1, 2), keepdims=True))).sum(0)


@program("f[d,d] f[8,10,d]", "g")
def meta_learning(w: Array, tasks: Array) -> Array:
    def loss(w: Array, x: Array) -> Array:
        return ((jnp.tanh(x @ w / 8) - x) ** 2).mean()

    return jax.vmap(lambda x: loss(w - 0.1 * jax.grad(loss)(w, x), x))(tasks).mean()


@program("f[4,a,d] c[8,d,d]", "g")
def fourier_layer(x: Array, w: Array) -> Array:
    return jnp.fft.irfft(
        jnp.einsum("bki,kio->bko", jnp.fft.rfft(x, axis=1)[:, :8], w), x.shape[1], 1
    )


@program("f[2,t,32] f[2,32,32]", "g")
def dilated_causal_convolution(x: Array, w: Array) -> Array:
    for gap in (1, 2, 4):
        x = x + jnp.tanh(
            lax.conv_general_dilated(
                x, w / 8, (1,), [(gap, 0)], None, (gap,), ("NWC", "WIO", "NWC")
            )
        )
    return x


@program("f[2,d,d,32] f[4,4,32,16]", "g")
def transposed_convolution(x: Array, w: Array) -> Array:
    return lax.conv_transpose(x, w, (2, 2), "SAME")


@program("f[1,4,d,d,12] f[8,4,3,3,3]", "g")
def volume_convolution(x: Array, w: Array) -> Array:
    return lax.conv(x, w, (1, 1, 1), "SAME")


@program("f[t,d] f[d,d]", "v")
def spiking_layer(current: Array, w: Array) -> Array:
    def step(v: Array, x: Array) -> Array:
        spikes = (v > 1).astype(v.dtype)
        return 0.9 * v * (1 - spikes) + x + spikes @ w / 64

    return trace(step, current[0], current).var()


@program("f[b,d] f[d,12]", "g")
def spline_activation(x: Array, knots: Array) -> Array:
    cell, part = jnp.divmod(jnp.tanh(x) * 5 + 5, 1)
    column, cell = jnp.arange(x.shape[1]), cell.astype(int)
    return knots[column, cell] * (1 - part) + knots[column, cell + 1] * part


@program("f[20,8,a]", "v")
def beam_search(logits: Array) -> Array:
    def step(scores: Array, logits: Array) -> Array:
        return lax.top_k((scores[:, None] + jax.nn.log_softmax(logits)).ravel(), 8)

    return lax.scan(lambda scores, x: tuple(step(scores, x)), logits[0, :, 0], logits)[0]


@program("f[b,d] id[b]", "v")
def confusion_matrix(logits: Array, labels: Array) -> Array:
    return jnp.zeros((logits.shape[1],) * 2, int).at[labels, logits.argmax(1)].add(1)

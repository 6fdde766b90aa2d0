"""Filters, transforms and time series."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy import signal

from sweep_programs.registry import Array, program, trace


@program("f[n] f[33]", "gv", numpy=lambda x, taps: np.convolve(x, taps, "same"))
def fir_filter(x: Array, taps: Array) -> Array:
    return jnp.convolve(x, taps, "same")


@program("c[n] c[16]", "v")
def complex_fir(x: Array, taps: Array) -> Array:
    return jnp.convolve(x, taps, "valid")


@program("f[b]", "gv", numpy=lambda x: np.correlate(x, x, "full"))
def autocorrelation(x: Array) -> Array:
    return jnp.correlate(x, x, "full")


@program("f[n] f[129]", "g")
def fft_convolution(x: Array, taps: Array) -> Array:
    return signal.fftconvolve(x, taps, "same")


@program("f[t]", "gv")
def biquad(x: Array) -> Array:
    def step(s: Array, x: Array) -> Array:
        y = 0.2 * x + s[0]
        return (0.4 * x + 0.5 * y + s[1], 0.2 * x - 0.3 * y), y

    return lax.scan(step, (x[0] * 0, x[0] * 0), x)[1]


@program("p[t,d] f[t,d]", "gv")
def parallel_recurrence(decay: Array, x: Array) -> Array:
    return lax.associative_scan(lambda p, q: (p[0] * q[0], q[0] * p[1] + q[1]), (decay - 0.5, x))[1]


@program("f[n]", "gv")
def spectrogram(x: Array) -> Array:
    return abs(signal.stft(x, nperseg=64)[2]) ** 2


@program("f[n]", "v")
def welch_power(x: Array) -> Array:
    return signal.welch(x, nperseg=128)[1]


@program("f[t,256] p[129,40]", "g")
def mel_features(frames: Array, bank: Array) -> Array:
    return jnp.log(abs(jnp.fft.rfft(frames * jnp.hanning(256).astype(frames.dtype))) ** 2 @ bank)


@program("f[n]", "g")
def hilbert_envelope(x: Array) -> Array:
    return abs(jnp.fft.ifft(jnp.fft.fft(x) * (jnp.arange(len(x)) < len(x) // 2) * 2))


@program("f[a,a]", "g")
def cosine_transform(x: Array) -> Array:
    return jax.scipy.fft.dctn(x)


@program("f[n]", "gvs")
def haar_pyramid(x: Array) -> Array:
    details = []
    for _ in range(3):
        details.append(x[::2] - x[1::2])
        x = (x[::2] + x[1::2]) / 2
    return jnp.concatenate([x, *details])


@program(
    "f[b] p[n]",
    "gv",
    numpy=lambda values, at: np.interp(at, np.linspace(0, 2, len(values)), values),
)
def interpolation(values: Array, at: Array) -> Array:
    return jnp.interp(at, jnp.linspace(0, 2, len(values), dtype=at.dtype), values)


@program("f[n] f[32]", "g")
def polyphase_upsampling(x: Array, taps: Array) -> Array:
    return lax.conv_general_dilated(x[None, None], taps[None, None], (1,), [(16, 16)], (4,))


@program("c[n]", "v", numpy=lambda z: np.unwrap(np.angle(z)))
def phase_unwrapping(z: Array) -> Array:
    return jnp.unwrap(jnp.angle(z))


@program("c[n]", "vs")
def fm_demodulation(z: Array) -> Array:
    return jnp.angle(z[1:] * z[:-1].conj())


@program("c[d,t] f[a]", "v")
def beamformer(seen: Array, angles: Array) -> Array:
    steering = jnp.exp(1j * jnp.outer(jnp.sin(angles), jnp.arange(len(seen))))
    return (abs(steering @ seen) ** 2).mean(1)


@program("c[n] c[16]", "v")
def qam_decisions(seen: Array, points: Array) -> Array:
    return abs(seen[:, None] - points).argmin(1)


@program("f[t,d] f[t]", "gv")
def lms_filter(x: Array, wanted: Array) -> Array:
    return trace(lambda w, s: w + 0.005 * (s[1] - w @ s[0]) * s[0], x[0] * 0, (x, wanted))[-1]


@program("f[n]", "v")
def median_filter(x: Array) -> Array:
    return jnp.median(jnp.stack([x[i : len(x) - 4 + i] for i in range(5)]), 0)


@program("f[n]", "v")
def peak_picking(x: Array) -> Array:
    return jnp.nonzero((x[1:-1] > x[2:]) & (x[1:-1] > x[:-2]) & (x[1:-1] > 1), size=len(x) // 8)[0]


@program("f[a] f[a]", "gv")
def time_warping(x: Array, y: Array) -> Array:
    def row(above: Array, costs: Array) -> Array:
        return trace(
            lambda left, s: s[0] + jnp.minimum(left, s[1]),
            above[0] + 9,
            (costs, jnp.minimum(above, jnp.roll(above, 1))),
        )

    return trace(row, y * 0, abs(x[:, None] - y))[-1, -1]


@program("f[n]", "vs")
def mu_law(x: Array) -> Array:
    return jnp.round(jnp.sign(x) * jnp.log1p(255 * abs(jnp.tanh(x))) / np.log(256) * 127).astype(
        jnp.int8
    )


@program("p[d] p[b]", "g")
def additive_synthesis(pitches: Array, time: Array) -> Array:
    return (jnp.sin(jnp.outer(time, pitches) * 40) / pitches).sum(1)


@program("f[n]", "g")
def polynomial_detrend(x: Array) -> Array:
    time = jnp.linspace(-1, 1, len(x), dtype=x.dtype)
    return x - jnp.polyval(jnp.polyfit(time, x, 3), time)

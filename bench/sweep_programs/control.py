"""Reinforcement learning, games and finance."""

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy import special

from sweep_programs.registry import Array, program, repeat, trace


@program("f[b,4] f[4]", "g")
def cart_pole_rollout(state: Array, gain: Array) -> Array:
    def step(s: Array) -> Array:
        push = jnp.tanh(s @ gain)
        turn = (9.8 * jnp.sin(s[:, 2]) - jnp.cos(s[:, 2]) * push) / (
            1.3 - 0.1 * jnp.cos(s[:, 2]) ** 2
        )
        return s + 0.02 * jnp.stack([s[:, 1], push - 0.05 * turn, s[:, 3], turn], 1)

    return repeat(20, step, state)


@program("f[t,d] f[t,d] i20[t,d]", "v")
def advantages(reward: Array, value: Array, ending: Array) -> Array:
    errors = reward + 0.99 * jnp.roll(value, -1, 0) * (ending > 0) - value
    return lax.scan(
        lambda later, s: (s[0] + 0.94 * (s[1] > 0) * later,) * 2,
        value[0] * 0,
        (errors, ending),
        reverse=True,
    )[1]


@program("f[b,d] id[b] f[b]", "gv")
def clipped_policy_loss(logits: Array, action: Array, advantage: Array) -> Array:
    log_p = jax.nn.log_softmax(logits)
    ratio = jnp.exp(jnp.take_along_axis(log_p, action[:, None], 1)[:, 0] + 2)
    return (
        -jnp.minimum(ratio * advantage, ratio.clip(0.8, 1.2) * advantage).mean()
        + 0.01 * (jnp.exp(log_p) * log_p).sum(1).mean()
    )


@program("p[a,4,a] f[a,4]", "gv")
def value_iteration(moves: Array, reward: Array) -> Array:
    return repeat(10, lambda v: (reward + 0.9 * moves @ v / len(v)).max(1), reward[:, 0])


@program("f[a,4] ia[t,2] i4[t]", "v")
def q_learning(q: Array, states: Array, action: Array) -> Array:
    def step(q: Array, s: Array) -> Array:
        (here, there), action = s
        return q.at[here, action].add(0.1 * (1 + 0.9 * q[there].max() - q[here, action])), None

    return lax.scan(step, q, (states, action))[0]


@program("f[b,d] f[t,d]", "g")
def replay_buffer(memory: Array, seen: Array) -> Array:
    def step(s: Array, x: Array) -> Array:
        memory = s[0].at[s[1] % len(s[0])].set(x)
        return (memory, s[1] + 1), memory[s[1] * 7 % len(memory)].sum()

    return lax.scan(step, (memory, 0), seen)[1]


@program("p[n] k", "v")
def prioritized_sampling(priority: Array, key: Array) -> Array:
    return priority[jax.random.choice(key, len(priority), (64,), p=priority)].mean()


@program("p[t,d]", "v")
def upper_confidence_bandit(reward: Array) -> Array:
    def step(s: Array, r: Array) -> Array:
        arm = (s[0] / s[1] + jnp.sqrt(2 * jnp.log(s[1].sum()) / s[1])).argmax()
        return (s[0].at[arm].add(r[arm]), s[1].at[arm].add(1)), r[arm]

    return lax.scan(step, (reward[0], reward[0] * 0 + 1), reward)[1].mean()


@program("p[b,51] f[b]", "g")
def distributional_projection(p: Array, reward: Array) -> Array:
    atoms = jnp.arange(51, dtype=p.dtype)
    moved = jnp.clip(reward[:, None] + 0.99 * atoms, 0, 50)
    return (jnp.clip(1 - abs(moved[:, None] - atoms[:, None]), 0, 1) * p[:, None]).sum(-1)


@program("f[b,32] f[b,32]", "g")
def quantile_huber_loss(guess: Array, target: Array) -> Array:
    error = target[:, None] - guess[..., None]
    huber = jnp.where(abs(error) < 1, error**2 / 2, abs(error) - 0.5)
    return (abs(jnp.linspace(0, 1, 32, dtype=guess.dtype)[:, None] - (error < 0)) * huber).mean()


@program("i8[b,2] i4[20,b] i4[8,8]")
def grid_world(start: Array, actions: Array, walls: Array) -> Array:
    def step(at: Array, action: Array) -> Array:
        wanted = jnp.clip(at + jnp.int32([[0, 1], [1, 0], [0, -1], [-1, 0]])[action], 0, 7)
        return jnp.where((walls[wanted[:, 0], wanted[:, 1]] == 0)[:, None], at, wanted)

    return trace(step, start, actions)


@program("i3[b,6,7]")
def four_in_a_row(board: Array) -> Array:
    mine = board == 1
    lines = (
        [mine[:, :, i : i + 4] for i in range(4)],
        [mine[:, i : i + 3, i : i + 4] for i in range(4)],
    )
    return sum(jnp.stack(line).all(0).any((1, 2)) for line in lines)


@program("f[d] i3[t]", "gv")
def switched_dynamics(x: Array, modes: Array) -> Array:
    return trace(
        lambda x, mode: lax.switch(
            mode, [jnp.sin, lambda x: 0.9 * x + 0.1, lambda x: jnp.roll(x, 1)], x
        ),
        x,
        modes,
    )


@program("f[b,20,2]", "g")
def path_integral_control(pushes: Array) -> Array:
    costs = (pushes.cumsum(1).cumsum(1) ** 2).mean((1, 2))
    return jnp.einsum("b,btc->tc", jax.nn.softmax(-costs / 50), pushes)


@program("f[a,8,16] f[a,16] f[32,8]", "g")
def evolution_strategy(first: Array, second: Array, seen: Array) -> Array:
    fitness = jax.vmap(lambda u, v: (jnp.tanh(seen @ u) @ v).mean())(first, second)
    return jnp.tensordot(fitness - fitness.mean(), first, 1)


@program("f[d,d]", "gv")
def regret_matching(payoff: Array) -> Array:
    def step(regret: Array) -> Array:
        mix = jnp.maximum(regret, 1e-3) / jnp.maximum(regret, 1e-3).sum()
        return regret + payoff @ mix - mix @ payoff @ mix

    return repeat(50, step, payoff[0])


@program("p[n] p[n]", "gvs")
def black_scholes(spot: Array, time: Array) -> Array:
    spread = 0.2 * jnp.sqrt(time)
    d = (jnp.log(spot) + 0.07 * time) / spread
    return spot * special.ndtr(d) - jnp.exp(-0.05 * time) * special.ndtr(d - spread)


@program("p[b] k", "g")
def asian_option(spot: Array, key: Array) -> Array:
    paths = spot[:, None] * jnp.exp(
        jnp.cumsum(0.02 * jax.random.normal(key, (len(spot), 50), spot.dtype), 1)
    )
    return jnp.maximum(paths.mean(1) - 1, 0).mean()


@program("p[b] f[50,2,b]", "g")
def heston_paths(spot: Array, noise: Array) -> Array:
    def step(s: Array, z: Array) -> Array:
        root = jnp.sqrt(jnp.maximum(s[1], 1e-4) * 0.01)
        return (s[0] * jnp.exp(root * z[0]), s[1] + 0.02 * (0.04 - s[1]) + 0.1 * root * z[1]), None

    return lax.scan(step, (spot, spot * 0.04), noise)[0][0]


@program("p[a]", "gv")
def american_tree(prices: Array) -> Array:
    return repeat(
        len(prices),
        lambda v: jnp.maximum(0.499 * (v + jnp.roll(v, -1)), 1 - prices),
        jnp.maximum(1 - prices, 0),
    )


@program("f[t]", "gv")
def garch_likelihood(returns: Array) -> Array:
    variance = trace(lambda v, r: 0.05 + 0.1 * r**2 + 0.85 * v, returns.var(), returns)
    return (jnp.log(variance[:-1]) + returns[1:] ** 2 / variance[:-1]).sum()


@program("f[t,d]", "gv")
def drawdown(returns: Array) -> Array:
    wealth = jnp.cumprod(1 + 0.01 * returns, 0)
    return (1 - wealth / lax.cummax(wealth, 0)).max(0)


@program("f[b,d] p[d]", "gv")
def expected_shortfall(returns: Array, weights: Array) -> Array:
    return jnp.sort(returns @ weights)[: len(returns) // 8].mean()


@program("p[a] p[8,8]", "g")
def savings_problem(assets: Array, moves: Array) -> Array:
    utility = jnp.log(jnp.maximum(assets[:, None, None] + moves[0][:, None] - assets, 1e-3))
    return repeat(3, lambda v: (utility + 0.1 * moves @ v.T).max(-1), utility[:, :, 0])


@program("f[a] ia[t,2]", "gv")
def elo_ratings(ratings: Array, games: Array) -> Array:
    def step(r: Array, pair: Array) -> Array:
        surprise = 0.1 * jax.nn.sigmoid(r[pair[1]] - r[pair[0]])
        return r.at[pair[0]].add(surprise).at[pair[1]].add(-surprise), None

    return lax.scan(step, ratings, games)[0]

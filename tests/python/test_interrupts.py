"""Ctrl-C and fork() while programs are in flight. A wait that does not end meets the alarm."""

PRELUDE = """
    import os, signal, sys, threading, time
    import jax, jax.numpy as jnp, numpy as np, xla_exec
    from jax.experimental import io_callback
    from jax.sharding import Mesh, NamedSharding, PartitionSpec

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    signal.alarm(60)

    def press_when_stuck():
        places = [None]
        while len(set(places[-3:])) > 1 or len(places) < 3:
            time.sleep(0.03)
            frame = sys._current_frames()[threading.main_thread().ident]
            places.append((frame.f_code, frame.f_lasti))
        os.kill(os.getpid(), signal.SIGINT)

    def press_soon():
        threading.Thread(target=press_when_stuck).start()

    def spin(x):  # for ever, unless x is negative
        return jax.lax.while_loop(lambda x: x[0] >= 0, lambda x: abs(jnp.sin(x)), x)

    def with_effect(ordered):
        return jax.jit(lambda x: io_callback(lambda _: None, None, x, ordered=ordered) or spin(x))

    plain, ordered, unordered = jax.jit(spin), with_effect(True), with_effect(False)
    x = jnp.ones(8)
"""

WAITS = [
    "np.asarray(plain(x))",
    "plain(x).block_until_ready()",
    "jax.block_until_ready([plain(x), plain(x)])",
    "float(plain(x)[0])",
    "str(plain(x))",
    "jax.device_get(plain(x))",
    "np.from_dlpack(plain(x))",
    "np.asarray(jax.device_put(plain(x), jax.devices()[1]))",
    "jax.device_put(plain(x), jax.devices('cpu')[0]).block_until_ready()",
    "[plain(x) for _ in range(100)]",
    "[unordered(x) for _ in range(100)]",
    "[ordered(x) for _ in range(3)]",
    "np.asarray(ordered(x))",
    "(unordered(x), jax.effects_barrier())",
    "np.asarray(joint(pieces))",
    "[joint(pieces) for _ in range(100)]",
]


def test_ctrl_c_ends_each_wait_and_later_programs_do_not_queue_behind_it(run_python):
    script = f"""{PRELUDE}
    rows = NamedSharding(Mesh(jax.devices(), "i"), PartitionSpec("i"))
    pieces = jax.device_put(x, rows)
    joint = jax.jit(jax.shard_map(
        lambda x: jax.lax.psum(spin(x), "i"), mesh=rows.mesh, in_specs=rows.spec, out_specs=jax.P()
    ))

    def run_each():
        totals = [float(f(-x)[0]) for f in (plain, ordered, unordered)] + [joint(-pieces)[0]]
        jax.effects_barrier()
        assert totals == [-1, -1, -1, -2]

    run_each()
    for wait in {WAITS}:
        perform = eval(f"lambda x, pieces: {{wait}}")
        jax.block_until_ready(perform(-x, -pieces))  # compiles
        try:
            press_soon()
            perform(x, pieces)
        except KeyboardInterrupt:
            run_each()
            print(wait, xla_exec.cancel() > 0)
    """
    assert run_python(script, XLA_EXEC_DEVICES=2) == "".join(f"{wait} True\n" for wait in WAITS)


def test_a_handler_that_does_not_raise_leaves_the_wait_to_go_on(run_python):
    script = f"""{PRELUDE}
    gate = threading.Event()
    signal.signal(signal.SIGINT, lambda *_: gate.set())
    held = jax.jit(lambda x: x + jax.pure_callback(lambda: np.float32(gate.wait()), jnp.float32(0)))
    result = held(x)
    press_soon()
    print(np.asarray(result)[0])
    """
    assert run_python(script) == "2.0\n"


def test_exit_does_not_wait_for_an_interrupted_program_with_callbacks(run_python):
    script = f"""{PRELUDE}
    def step(x):
        jax.debug.callback(lambda _: None, x, ordered=True)
        return x
    result = jax.jit(lambda x: jax.lax.while_loop(lambda x: x[0] > 0, step, x))(x)
    try:
        press_soon()
        np.asarray(result)
    except KeyboardInterrupt:
        print("interrupted")
    """
    assert run_python(script) == "interrupted\n"


def test_a_forked_child_gets_an_error_for_what_was_in_flight_and_can_go_on(run_python):
    script = f"""{PRELUDE}
    negative, watched = -x, ordered(x)
    watched.is_ready()
    arrays = [watched, plain(x), watched + 1, jax.device_put(watched, jax.devices()[1])]
    if (child := os.fork()) == 0:
        signal.alarm(60)
        for array in arrays:
            try:
                np.asarray(array)
            except jax.errors.JaxRuntimeError as error:
                print("the process forked" in str(error))
        jax.effects_barrier()
        print(np.asarray(plain(negative))[0], np.asarray(ordered(negative))[0], flush=True)
        os._exit(0)
    print(os.waitpid(child, 0)[1], watched.is_ready())
    xla_exec.cancel()
    """
    assert run_python(script, XLA_EXEC_DEVICES=2) == "True\n" * 4 + "-1.0 -1.0\n0 False\n"

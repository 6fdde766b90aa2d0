"""The object file and its header, as a linker, a compiler and a debugger see them."""

import os
import re
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xla_exec
from commands import output_of
from shipped_models import MODELS, normal


def hlo(*lines):
    return "\n".join(["HloModule m", "ENTRY main {", *lines, "}"])


def refusal(model, *words):
    command = [model.tools.build / "xla-host", "compile", model.source, "--object", *words]
    done = subprocess.run([*command, "-o", model.object], capture_output=True, text=True)
    assert done.returncode == 1
    assert not model.object.exists()
    return done.stderr


def run_c(tools, folder, text, *inputs):
    (folder / "main.c").write_text(text)
    return output_of(tools.link(folder / "main", "-Wall", "-Werror", folder / "main.c", *inputs))


@pytest.mark.parametrize("compiler", ["cc -xc -std=c99", "c++ -xc++ -std=c++11"])
def test_the_header_states_each_array(model_of, compiler):
    def function(inputs, count):
        return {"sum": inputs['odd "name"??/'].sum(0) * count}

    model = model_of("", np.zeros(0))
    arguments = {'odd "name"??/': jnp.zeros((2, 3), jnp.bfloat16)}, np.int16(3)
    xla_exec.compile_object(jax.jit(function), *arguments, path=model.object)
    strict = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only", "-"]
    text = f'#include "{model.object.with_suffix(".h")}"\n'
    text += (
        "const char *name = MODEL_ARGUMENT_0_NAME; MODEL_RESULT_0_TYPE sum[MODEL_RESULT_0_DIM_0];"
    )
    output_of(*compiler.split(), *strict, input=text)
    facts = model.facts
    assert "odd" in facts["ARGUMENT_0_NAME"] and "sum" in facts["RESULT_0_NAME"]
    assert (facts["ARGUMENT_0_SHAPE"], facts["ARGUMENT_0_SIZE"]) == ('"bf16[2,3]"', "12")
    assert (facts["ARGUMENT_1_NAME"], facts["ARGUMENT_1_TYPE"]) == ('"count"', "int16_t")


def test_python_bakes_in_what_a_function_closes_over(model_of):
    model = model_of(*MODELS["mlp"])
    function, x = MODELS["mlp"]
    xla_exec.compile_object(
        function, jax.ShapeDtypeStruct(x.shape, x.dtype), path=model.object, threads=2
    )
    assert (model.facts["ARGUMENT_COUNT"], model.facts["THREAD_COUNT"]) == ("1", "2")
    assert model.link().run() == model.run_in_plugin()
    with pytest.raises(xla_exec.PluginError, match="not an identifier"):
        xla_exec.compile_object(function, x, path=model.object, name="my model")
    assert model.link().run() == model.run_in_plugin()


def test_weights_from_a_file_become_constants(model_of, tmp_path):
    x, w, b = normal(16, 256), normal(256, 256), normal(256)
    model = model_of(lambda w, x, b: x @ w + b, w, x, b).compile()
    expected = np.frombuffer(model.run_in_plugin(), "f4")
    np.savez(tmp_path / "weights.npz", b=b, w=np.asfortranarray(w))
    model.compile("--weights", tmp_path / "weights.npz").give([x.tobytes()])
    assert (model.facts["ARGUMENT_COUNT"], model.facts["ARGUMENT_0_NAME"]) == ("1", '"x"')
    np.testing.assert_allclose(np.frombuffer(model.link().run(), "f4"), expected, atol=1e-5)
    sizes = dict(re.findall(r"^(\S+) +(\d+)", output_of("size", "-A", model.object), re.MULTILINE))
    assert w.nbytes <= int(sizes[".rodata"]) < 1.2 * w.nbytes

    model.object.unlink()
    np.savez(tmp_path / "weights.npz", w=x)
    assert "must be f32[256,256]" in refusal(model, "--weights", tmp_path / "weights.npz")


def test_weights_may_hold_an_argument_that_the_export_dropped(model_of, tmp_path):
    x, w = normal(4), normal(4)
    model = model_of(lambda w, unused, x: x * w, w, w, x)
    np.savez(tmp_path / "weights.npz", w=w, unused=w)
    model.compile("--weights", tmp_path / "weights.npz").give([x.tobytes()])
    assert model.link().run() == (x * w).tobytes()


def test_a_header_that_the_user_wrote_is_kept(model_of):
    model = model_of(jnp.sin, normal(4))
    model.object.with_suffix(".h").write_text("int mine;")
    assert "not made by xla-exec" in refusal(model)
    with pytest.raises(FileExistsError):
        xla_exec.compile_object(jnp.sin, normal(4), path=model.object)
    assert model.object.with_suffix(".h").read_text() == "int mine;"


def test_two_custom_calls_may_not_share_a_symbol(model_of):
    lines = (
        'x = f32[2] custom-call(), custom_call_target="my.op"',
        'ROOT y = f32[2] custom-call(x), custom_call_target="my-op"',
    )
    assert "both be the function xp_kernel_my_op" in refusal(model_of(hlo(*lines)))


def test_an_empty_array_needs_no_memory(tools, tmp_path):
    def python_callback(empty, x):
        return empty * 2, x + empty.sum()

    xla_exec.compile_object(python_callback, normal(0), np.float32(0), path=tmp_path / "m.o")
    text = """
        #include <stdio.h>
        #include "m.h"
        _Alignas(64) char room[M_WORKSPACE_SIZE];
        _Alignas(64) float x = 3, y;
        int main(void) {
            int code = m_run((const void *[]){NULL, &x}, (void *[]){NULL, &y}, room);
            printf("%d %g ", code, y);
            printf("%d", m_run((const void *[]){NULL, NULL}, (void *[]){NULL, &y}, room));
        }"""
    assert run_c(tools, tmp_path, text, tmp_path / "m.o") == "0 3 3"


def test_a_result_may_be_the_argument_that_it_replaces_and_models_link_together(tools, tmp_path):
    step = jax.jit(lambda state, by: state + by, donate_argnums=0)
    xla_exec.compile_object(step, np.zeros(4, "f4"), np.float32(0), path=tmp_path / "step.o")
    xla_exec.compile_object(jnp.sort, np.zeros(4, "f4"), path=tmp_path / "a.o", name="order")
    text = """
        #include <stdio.h>
        #include "a.h"
        #include "step.h"
        _Alignas(64) char room[STEP_WORKSPACE_SIZE + ORDER_WORKSPACE_SIZE];
        _Alignas(64) float state[4] = {3, 1, 4, 2}, by = 10, sorted[4];
        int main(void) {
            int code = step_run((const void *[]){state, &by}, (void *[]){state}, room);
            code |= order_run((const void *[]){state}, (void *[]){sorted}, room);
            printf("%d %d %g %g ", code, STEP_RESULT_0_REPLACES, sorted[0], sorted[3]);
            printf("%d", order_run((const void *[]){state}, (void *[]){sorted}, room + 1));
        }"""
    assert run_c(tools, tmp_path, text, tmp_path / "step.o", tmp_path / "a.o") == "0 0 11 14 3"


def test_a_bounded_dimension_adds_its_size(model_of):
    lines = "x = f32[<=4] parameter(0)", "ROOT y = f32[<=4] negate(x)"
    model = model_of(hlo(*lines), np.float32([1, 2, 3, 4]), np.int32(2)).compile().link()
    output = model.run()
    assert output[:8] == np.float32([-1, -2]).tobytes() and output[16:] == np.int32(2).tobytes()


def test_symbolic_dimensions_take_their_sizes_from_the_command(model_of):
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n"), "f4")
    program = jax.export.export(jax.jit(jnp.cumsum), platforms=["cpu"])(shape).serialize()
    model = model_of(program, np.float32([1, 2, 3])).compile("f32[3]").link()
    assert model.run() == np.float32([1, 3, 6]).tobytes()


def test_a_custom_call_is_a_function_to_link_which_a_backtrace_leads_through(model_of, tmp_path):
    call = 'custom_call_target="my.scale", api_version=API_VERSION_TYPED_FFI'
    lines = (
        "x = f32[2,2] parameter(0)",
        f'ROOT y = f32[2,2] custom-call(x), {call}, backend_config="{{by = 3.0 : f32}}",'
        " operand_layout_constraints={f32[2,2]{0,1}}",
    )
    (tmp_path / "kernel.c").write_text("""
        #include <xla_plugin.h>
        #include "model.h"
        xp_error *xp_kernel_my_scale(void *context, const xp_kernel_call *call) {
            static xp_error negative = {sizeof negative, XP_OUT_OF_RANGE, "negative"};
            const float *x = call->operands[0].data, *by = call->attributes[0].value.data;
            for (int i = 0; i < 4; i++)
                ((float *)call->results[0].data)[i] = *by * x[i];
            return x[0] < 0 || call->attributes[0].name[0] != 'b' ? &negative : NULL;
        }""")
    model = model_of(hlo(*lines), np.float32([1, 2, 3, 4])).compile().link(tmp_path / "kernel.c")
    assert model.run() == np.float32([3, 9, 6, 12]).tobytes()
    model.give([np.float32([-1, 2, 3, 4]).tobytes()])
    model.run("plain", status=11)


def test_an_unwinder_gets_past_a_kernel_from_any_instruction(tools, tmp_path):
    function, x = MODELS["encoder"]
    xla_exec.compile_object(function, x, path=tmp_path / "model.o")
    assert re.search(r" t model\.fused\.\d+$", output_of("nm", tmp_path / "model.o"), re.MULTILINE)
    text = """
        #include <execinfo.h>
        #include <signal.h>
        #include <stdio.h>
        #include <unistd.h>
        #include "model.h"
        _Alignas(64) char room[MODEL_WORKSPACE_SIZE];
        _Alignas(64) char x[MODEL_ARGUMENT_0_SIZE], y[MODEL_RESULT_0_SIZE];
        void *frames[64], *root;
        volatile int samples, lost;
        void sample(int signal) {
            lost += frames[backtrace(frames, 64) - 1] != root;
            samples++;
        }
        int main(void) {
            root = frames[backtrace(frames, 64) - 1];
            signal(SIGALRM, sample);
            ualarm(50, 50);
            while (samples < 4000)
                model_run((const void *[]){x}, (void *[]){y}, room);
            ualarm(0, 0);
            printf("%d", lost);
        }"""
    assert run_c(tools, tmp_path, text, tmp_path / "model.o") == "0"


def test_a_model_links_into_a_shared_library_with_read_only_code(model_of, tools, tmp_path):
    model = model_of(*MODELS["ode"]).compile()
    library = tools.link(tmp_path / "model.so", "-shared", "-Wl,-z,text,-z,defs", model.object)
    exported = output_of("nm", "-D", "--defined-only", library).split()[2::3]
    assert sorted(exported) == ["model_run", "model_run_parallel"]
    assert "RWE" not in output_of("readelf", "-lW", library)


def test_another_versions_runtime_does_not_link(model_of, tools):
    model = model_of(*MODELS["mlp"]).compile()
    ours = f"xla_exec.{xla_exec.__version__}.".encode()
    model.object.write_bytes(model.object.read_bytes().replace(ours, re.sub(rb"\d", b"9", ours)))
    command = ["cc", tools.driver, model.object, *tools.flags, "-o", model.program]
    assert "undefined reference" in subprocess.run(command, capture_output=True, text=True).stderr


def test_the_runtime_takes_no_name_that_a_program_might(tools):
    lines = output_of("nm", "-g", "--defined-only", tools.build / "libxla_exec_runtime.a")
    names = re.findall(r"^\w+ \w (\S+)$", lines, re.MULTILINE)
    assert names and all(name.startswith("xla_exec") for name in names)


@pytest.mark.parametrize(
    ("lines", "named"),
    [
        (["t = token[] after-all()", "ROOT y = (f32[2], token[]) infeed(t)"], "infeed"),
        (["x = f32[] parameter(0)", "ROOT y = f32[9] rng(x, x), distribution=rng_normal"], "rng"),
    ],
)
def test_an_op_that_needs_a_process_of_ours_is_refused_by_name(model_of, lines, named):
    assert named in refusal(model_of(hlo(*lines)))


def test_a_callback_and_a_collective_are_refused_by_name(model_of, tmp_path):
    with pytest.raises(xla_exec.PluginError, match="cannot hold a callback"):
        xla_exec.compile_object(lambda x: jax.debug.print("{}", x), 1.0, path=tmp_path / "a.o")
    call = 'custom-call(), custom_call_target="xla_ffi_python_cpu_callback"'
    assert "callback xla_ffi_python" in refusal(model_of(hlo(f"ROOT y = f32[] {call}")))
    text = hlo(
        "x = f32[2] parameter(0)",
        "ROOT y = f32[4] all-gather(x), dimensions={0}, replica_groups={{0,1}}",
    )
    assert "all-gather" in refusal(model_of(text.replace("m\n", "m, replica_count=2\n", 1)))


def test_a_file_of_weights_loads_in_about_their_size(build_folder, tmp_path):
    layers = [normal(1024, 1024) for _ in range(16)]

    def function(x):
        for weights in layers:
            x = jnp.tanh(x @ weights)
        return x[:, :2]

    def peak(*command):
        script = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True);"
        script += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
        *output, size = output_of(sys.executable, "-S", "-c", script, *command).split()
        return output, int(size) * 1024 / sum(layer.nbytes for layer in layers)

    for rows in (1, 32):
        x, file = np.ones((rows, 1024), "f4"), tmp_path / "model.bin"
        file.write_bytes(jax.export.export(jax.jit(function), platforms=["cpu"])(x).serialize())
        output, share = peak(build_folder / "examples/run_file", file)
        np.testing.assert_allclose(np.float32(output), function(x).ravel(), atol=1e-4)
        assert share < 1.3
        assert peak(build_folder / "xla-host", "run", file, "--random")[1] < 1.3


@pytest.mark.parametrize("engine", ["compiled", "evaluator"])
def test_runs_do_not_read_the_file_that_was_mapped(tools, tmp_path, engine):
    weights, file = normal(100_000), tmp_path / "model.bin"
    pick = jax.jit(lambda i: jnp.asarray(weights)[i])
    file.write_bytes(jax.export.export(pick, platforms=["cpu"])(np.int32(0)).serialize())
    (tmp_path / "main.c").write_text("""
        #include <stdio.h>
        #include <xla_host.h>
        int main(int argc, char **argv) {
            xh_registry *registry;
            const xh_device *on;
            xp_executable *model;
            _Alignas(64) float y;
            if (xh_registry_create(&registry) || xh_registry_discover(registry, NULL) ||
                xh_registry_open(registry, "cpu", &on) || xh_compile_file(on, argv[1], &model) ||
                !fopen(argv[1], "w") ||
                xh_run(on, model, 1, (const void *[]){&(int){54321}}, 1, (void *[]){&y}))
                return 1;
            printf("%.9g", y);
        }""")
    loader = tools.build / "host_shim/.libs/libloader.a"
    output_of("cc", "main.c", *tools.includes, loader, "-o", "main", cwd=tmp_path)
    output = output_of(tmp_path / "main", file, env=os.environ | {"XLA_EXEC_ENGINE": engine})
    assert np.float32(output) == weights[54321]


def test_the_manuals_commands_work(pytestconfig, build_folder, tmp_path):
    page = (pytestconfig.rootpath / "docs/objects.md").read_text()
    for name, text in re.findall(r"`([\w.]+)`:\n\n```(?:python|c)\n(.*?)```", page, re.DOTALL):
        (tmp_path / name).write_text(text)
    commands = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    environment = os.environ | {
        "PATH": f"{build_folder}:{os.path.dirname(sys.executable)}:{os.environ['PATH']}",
        "PKG_CONFIG_PATH": str(build_folder / "packaging"),
    }
    output = output_of("bash", "-ec", commands, cwd=tmp_path, env=environment).splitlines()
    assert output == re.search(r"```text\n(.*?)```", page, re.DOTALL)[1].splitlines()

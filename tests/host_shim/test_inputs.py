"""What xla-host takes as an input, and how it gives results back."""

import io
import zipfile

import jax
import ml_dtypes
import numpy as np
import pytest
from jax import export
from numpy.lib.format import write_array
from numpy.testing import assert_array_equal

X = np.arange(24).reshape(2, 3, 4) - 5
TYPES = {"pred": "?", "s8": "i1", "s16": "i2", "s32": "i4", "s64": "i8", "u8": "u1", "u16": "u2"}
TYPES |= {"u32": "u4", "u64": "u8", "f16": "f2", "f32": "f4", "f64": "f8", "c64": "c8"}
TYPES |= {"c128": "c16"}


def round_trip(host, name, array):
    shape = f"{name}[{','.join(map(str, array.shape))}]"
    assert host("run", host.identity(shape), "x.npy", "--out", "out") == ""
    return np.load(host.folder / "out/0.npy")


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("order", "CF")
def test_npy_in_any_type_order_and_byte_order(host, name, byte_order, order):
    array = (X + 2j * X if name[0] == "c" else X).astype(byte_order + TYPES[name], order=order)
    np.save(host.folder / "x.npy", array)
    result = round_trip(host, name, array)
    assert result.dtype == TYPES[name]
    assert_array_equal(result, array)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("shape", [(), (0, 3), (5,), (1,) * 30 + (2,)])
def test_npy_in_any_version_and_rank(host, version, shape):
    array = np.random.default_rng(0).normal(size=shape)
    with open(host.folder / "x.npy", "wb") as file:
        write_array(file, array, version)
    assert_array_equal(round_trip(host, "f64", array), array, strict=True)


def test_npy_of_a_type_that_numpy_saves_as_plain_bytes(host):
    array = X.astype(ml_dtypes.bfloat16)
    np.save(host.folder / "x.npy", array)
    assert_array_equal(round_trip(host, "bf16", array).view(ml_dtypes.bfloat16), array)
    assert "2 plain bytes" in host.error("run", host.identity("f32[2,3,4]"), "x.npy")


def test_a_file_that_is_cut_short_anywhere_is_refused_by_name(host):
    program = host.identity("f32[3]")
    for name, save in ("x.npy", np.save), ("x.npz", np.savez_compressed):
        save(whole := io.BytesIO(), np.float32([1, 2, 3]))
        for size in range(0, whole.tell(), 7):
            (host.folder / name).write_bytes(whole.getvalue()[:size])
            assert name in host.error("run", program, name)


def test_an_array_of_objects_is_refused(host):
    np.save(host.folder / "x.npy", np.array([None, {}]))
    assert "x.npy" in host.error("run", host.identity("f32[2]"), "x.npy")


@pytest.fixture
def difference(host):
    """An export that takes `first`, `unused` and `second`."""
    function = jax.jit(lambda first, unused, second: first - second)
    program = export.export(function, platforms=["cpu"])(*np.float32([0, 0, 0])).serialize()
    (host.folder / "difference").write_bytes(program)
    return "difference"


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_goes_by_name_unless_it_has_none(host, difference, save):
    one, ten = np.float32([1, 10])
    save(host.folder / "named.npz", second=one, first=ten)
    save(host.folder / "plain.npz", one, one, ten)
    save(host.folder / "wrong.npz", first=one, second=one, third=one, fourth=one)
    assert host.values(difference, "named.npz") == [9]
    assert host.values(difference, "plain.npz") == [-9]
    assert "no parameter has that name" in host.error("run", difference, "wrong.npz")


def test_npz_without_names_goes_by_its_numbers(host):
    lines = [f"p{i} = s32[] parameter({i})" for i in range(12)]
    program = host.hlo(*lines, f"t = tuple({', '.join(f'p{i}' for i in range(12))})")
    np.savez(host.folder / "x.npz", **{f"arr_{i}": i for i in sorted(range(12), key=str)})
    assert host.values(program, "x.npz") == list(range(12))


@pytest.mark.parametrize("name", ["f32", "s32", "u32", "c64"])
@pytest.mark.parametrize("order", "CF")
def test_a_file_of_64_bits_is_narrowed_as_jax_does(host, name, order):
    wide = {"f32": X / 7, "s32": X, "u32": np.uint64(X + 2**32 - 19), "c64": X / 7 + 1j / (X + 6)}
    array = np.asarray(wide[name], order=order)
    np.save(host.folder / "x.npy", array)
    assert_array_equal(round_trip(host, name, array), array.astype(TYPES[name]), strict=True)


@pytest.mark.parametrize(
    ("shape", "value"), [("s32[2]", 2**31), ("s32[2]", -(2**31) - 1), ("u32[2]", np.uint64(2**32))]
)
def test_an_integer_that_does_not_fit_32_bits_is_an_error(host, shape, value):
    np.savez(host.folder / "x.npz", np.array([0, value], type(value)))
    assert f"{value}, which does not fit" in host.error("run", host.identity(shape), "x.npz")


@pytest.mark.parametrize(("shape", "dtype"), [("f32[1]", "i8"), ("u32[1]", "i8"), ("f16[1]", "f8")])
def test_no_other_type_is_converted(host, shape, dtype):
    np.save(host.folder / "x.npy", np.ones(1, dtype))
    assert shape in host.error("run", host.identity(shape), "x.npy")


def test_npz_with_a_wrong_checksum_is_refused(host):
    np.savez(path := host.folder / "x.npz", np.float32([1.5]))
    path.write_bytes(path.read_bytes().replace(np.float32(1.5).tobytes(), b"1234"))
    assert zipfile.ZipFile(path).testzip()
    assert "x.npz" in host.error("run", host.identity("f32[1]"), "x.npz")


def test_an_argument_that_an_export_dropped_may_be_given_or_not(host, difference):
    assert host.values(difference, 5, 0, 3) == host.values(difference, 5, 3) == [2]


@pytest.mark.parametrize(
    ("shape", "literal", "printed"),
    [
        ("f32[]", "2.5", "2.5"),
        ("f32[]", "-1e-3", "-0.001"),
        ("f32[3]", "[inf, -inf, nan]", "[inf, -inf, nan]"),
        ("s32[2,2]", "[[1, 2], [3, -4]]", "[[1, 2], [3, -4]]"),
        ("s32[2,2]", "s32[2,2]=7", "[[7, 7], [7, 7]]"),
        ("u64[]", "18446744073709551615", "18446744073709551615"),
        ("s4[2]", "[-8, 7]", "[-8, 7]"),
        ("pred[2]", "[true, false]", "[true, false]"),
        ("bf16[1]", "[1.5]", "[1.5]"),
        ("f4e2m1fn[3]", "[6.5, -2.5, 0.2]", "[6, -2, 0]"),
        ("c64[1]", "[(1, -2)]", "[(1, -2)]"),
        ("f32[0]", "[]", "[]"),
    ],
)
def test_a_literal_is_read_as_it_is_printed(host, shape, literal, printed):
    assert host("run", host.identity(shape), literal) == f"{shape} {printed}\n"


@pytest.mark.parametrize(
    ("shape", "literal"),
    [
        ("s8[]", "128"),
        ("u8[]", "-1"),
        ("s32[]", "1.5"),
        ("f16[]", "70000"),
        ("f4e2m1fn[]", "8"),
        ("f32[2]", "[1, 2, 3]"),
        ("f32[2,2]", "[[1, 2], [3]]"),
        ("f32[2]", "[1, 2"),
        ("f32[2]", "f64[2]=0"),
        ("f32[2]", "f32[2]"),
    ],
)
def test_a_literal_that_does_not_fit_names_its_argument(host, shape, literal):
    assert "argument 0" in host.error("run", host.identity(shape), literal)


def test_too_few_too_many_or_empty_inputs(host, examples):
    assert "argument 1" in host.error("run", examples / "add.hlo", "f32[4]=0")
    assert "takes 2 arguments, but got 3" in host.error("run", examples / "add.hlo", 0, 0, 0)
    assert "an input is empty" in host.error("run", examples / "add.hlo", "f32[4]=0", "")


def test_random_values_follow_the_seed_and_the_position(host):
    program = host.hlo(
        "x = f32[64] parameter(0)",
        "y = f32[64] parameter(1)",
        "ROOT z = (f32[64], f32[64]) tuple(x, y)",
    )
    x, y = host.values(program, "--random")
    assert len({*x, *y}) == 128
    assert host.values(program, "random", "f32[64]=random", "--seed", 0) == [x, y]
    assert host.values(program, "f32[64]=0", "--random") == [[0] * 64, y]
    assert host.values(program, "--random", "--seed", 1)[0] != x


def test_symbolic_dimensions_come_from_the_inputs(host):
    rows = jax.ShapeDtypeStruct(export.symbolic_shape("n, 2"), np.float32)
    program = export.export(jax.jit(lambda x: x.sum(0) * x.shape[0]), platforms=["cpu"])(rows)
    (host.folder / "p").write_bytes(program.serialize())
    assert host.values("p", "f32[3,2]=1") == [[9, 9]]
    host("compile", "p", "f32[5,2]", "-o", "five.xe")
    assert host.values("five.xe", "f32[5,2]=1") == [[25, 25]]


def test_nested_results_are_written_depth_first(host):
    program = host.hlo(
        "x = s32[] parameter(0)",
        "y = s32[] negate(x)",
        "inner = (s32[], s32[]) tuple(y, x)",
        "ROOT outer = ((s32[], s32[]), s32[]) tuple(inner, y)",
    )
    host("run", program, 3, "-o", "new/folder")
    assert [np.load(host.folder / f"new/folder/{i}.npy") for i in range(3)] == [-3, 3, -3]


def test_out_removes_an_earlier_runs_results_and_nothing_else(host):
    three = host.hlo("x = s32[] parameter(0)", "y = negate(x)", "t = tuple(x, x, y)", name="3.hlo")
    host("run", three, 5, "-o", "out")
    others = {"notes.txt", "01.npy", "2024.npy", "weights.npy"}
    for name in others:
        (host.folder / "out" / name).write_text("mine")

    def listing():
        return {path.name for path in (host.folder / "out").iterdir()}

    host.error("run", host.identity("s32[2]"), "out/2.npy", "-o", "out")
    assert listing() == others | {"0.npy", "1.npy", "2.npy"}
    host("run", host.identity("s32[]"), "out/2.npy", "-o", "out")
    assert listing() == others | {"0.npy"}
    assert np.load(host.folder / "out/0.npy") == -5
    assert "--out" in host.error("run", three, 5, "-o", "", status=2)


def test_paths_with_spaces_and_accents(host):
    program = host.hlo("ROOT x = f32[1] parameter(0)", name="mon modèle.hlo")
    np.save(host.folder / "entrée 1.npy", np.float32([4]))
    host("run", program, "entrée 1.npy", "--out", "à voir")
    assert np.load(host.folder / "à voir/0.npy") == [4]

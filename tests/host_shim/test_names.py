"""How xla-host matches the members of an archive with a program's parameters."""

import jax
import numpy as np
import pytest
from jax import export
from jax.tree_util import keystr, tree_leaves_with_path

FORMS = {
    "export": lambda f, *a: export.export(f, platforms=["cpu"])(*a).serialize(),
    "stablehlo": lambda f, *a: f.lower(*a).as_text(debug_info=True).encode(),
    "hlo": lambda f, *a: f.lower(*a).as_text("hlo", debug_info=True).encode(),
    "bare hlo": lambda f, *a: f.lower(*a).as_text("hlo").encode(),
    "proto": lambda f, *a: f.lower(*a).compiler_ir("hlo").as_serialized_hlo_module_proto(),
}
TREE = {"layers": [{"b": 1.0, "w": 2.0}, {"b": 3.0, "w": 4.0}], "out_w": 5.0, "w": 6.0}
PAIR = {"b": 0.0, "w": 0.0}


def save_program(host, function, *arguments, form="export"):
    (host.folder / "p").write_bytes(FORMS[form](jax.jit(function), *arguments))


def save(host, name="a", /, **arrays):
    np.savez(host.folder / f"{name}.npz", **arrays)
    return f"{name}.npz"


def negated(*trees):
    return [-leaf for leaf in jax.tree.leaves(trees)]


def joined(separator):
    return lambda path: keystr(path, simple=True, separator=separator)


@pytest.mark.parametrize("form", FORMS)
def test_a_member_names_the_end_of_its_parameters_path(host, form):
    save_program(host, lambda params, w: negated(params, w), TREE, 0.0, form=form)
    spellings = [keystr, *map(joined, ["/", ".", "_", "__"]), lambda path: f"params{keystr(path)}"]
    for spell in spellings:
        arrays = {spell(path): leaf for path, leaf in reversed(tree_leaves_with_path(TREE))}
        assert host.values("p", save(host, **arrays), 7) == [-1, -2, -3, -4, -5, -6, -7], arrays


def test_members_may_come_from_several_arguments_and_archives(host):
    save_program(host, lambda x, params, pair: negated(x, params, pair), 0.0, PAIR, [0.0, 0.0])
    rest = save(host, "rest", **{"1": 5.0, "0": 4.0})
    assert host.values("p", rest, save(host, w=3.0, x=1.0, b=2.0)) == [-1, -2, -3, -4, -5]


def test_names_that_match_nothing_are_listed_with_the_parameters(host):
    save_program(host, lambda params: negated(params), PAIR)
    message = host.error("run", "p", save(host, weight=1.0, bias=2.0))
    assert "weight, bias" in message
    assert "params['b'], params['w']" in message
    assert "bias, w" in host.error("run", "p", save(host, w=1.0, bias=2.0), "--random")


def test_a_member_spells_whole_keys(host):
    save_program(host, lambda params: negated(params), {"out_w": 0.0})
    assert "no parameter has that name" in host.error("run", "p", save(host, w=1.0))


def test_arguments_with_the_same_keys_need_their_names(host):
    save_program(host, lambda old, new: negated(old, new), PAIR, PAIR)
    plain, named = save(host, w=2.0, b=1.0), save(host, "new", **{"new/w": 4.0, "new/b": 3.0})
    assert "both old['w'] and new['w']" in host.error("run", "p", plain, plain)
    assert host.values("p", plain, named) == [-1, -2, -3, -4]
    assert "given twice" in host.error("run", "p", named, named)


def test_members_for_what_an_export_dropped_are_passed_over(host):
    tree = {"layer": {"w": 0.0}, "w": 0.0}
    save_program(host, lambda params, unused, x: params["layer"]["w"] - x, tree, 0.0, 0.0)
    weights = save(host, **{"w": 100.0, "layer/w": 10.0})
    assert host.values("p", weights, 1) == host.values("p", weights, 50, 1) == [9]
    assert "layer/v" in host.error("run", "p", save(host, **{"layer/v": 10.0}), 1)


def test_parameters_without_names_go_by_position(host):
    (host.folder / "p").write_text(jax.jit(lambda x, y: x - y).lower(0.0, 0.0).as_text())
    archive = save(host, y=10.0, x=1.0)
    assert host.values("p", archive) == [9]
    lines = ["p0 = f32[] parameter(0)", "p1 = f32[] parameter(1)", "d = subtract(p0, p1)"]
    assert host.values(host.hlo(*lines), archive) == [9]
    assert host.values(host.hlo(*lines), save(host, p1=10.0, p0=1.0)) == [-9]


def test_symbolic_dimensions_come_from_the_members_that_name_them(host):
    n, m = (jax.ShapeDtypeStruct((size,), np.float32) for size in export.symbolic_shape("n, m"))

    def sums(params, scale):
        return [scale * params[key].sum() for key in "bw"]

    save_program(host, sums, {"b": n, "w": m}, 0.0)
    assert host.values("p", save(host, w=np.ones(3), b=np.ones(2)), 10) == [20, 30]
    assert "with its shape" in host.error("run", "p", save(host, w=np.ones(3)), "--random")

"""Ways to change what JAX does from outside."""

import contextlib
import functools
import importlib.util
import sys
from collections.abc import Callable, Iterator
from typing import Any

_replaced: list[tuple[Any, str, Any]] = []


class Disguise:
    """Stands for an object, but for the attributes that it is given."""

    def __init__(self, original: Any, **attributes: Any) -> None:
        self.__dict__.update(attributes, _original=original)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)


@contextlib.contextmanager
def all_or_nothing() -> Iterator[None]:
    """Puts back what was replaced inside the block, if that raises."""
    _replaced.clear()
    try:
        yield
    except Exception:
        for owner, name, original in reversed(_replaced):
            setattr(owner, name, original)
        raise


def replace(owner: Any, name: str, value: Any) -> None:
    _replaced.append((owner, name, getattr(owner, name)))
    setattr(owner, name, value)


def wrap(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replaces `owner.name` with a function that gets the original as its first argument."""

    def install(replacement: Callable[..., Any]) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            return replacement(original, *args, **kwargs)

        replace(owner, name, wrapper)
        # Other modules of JAX may already hold the function under the same name.
        for module_name, module in list(sys.modules.items()):
            if module_name.startswith("jax.") and vars(module).get(name) is original:
                replace(module, name, wrapper)

    return install


def when_imported(name: str, change: Callable[[Any], None]) -> None:
    """Calls `change` on a module that most programs never need, and so should not wait for."""

    class Finder:
        def find_spec(self, wanted: str, *_: Any) -> Any:
            if wanted != name:
                return None
            sys.meta_path.remove(self)
            spec: Any = importlib.util.find_spec(name)
            load = spec.loader.exec_module

            def load_and_change(module: Any) -> None:
                load(module)
                change(module)

            spec.loader.exec_module = load_and_change
            return spec

    if name in sys.modules:
        change(sys.modules[name])
    else:
        sys.meta_path.insert(0, Finder())

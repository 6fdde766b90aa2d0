"""Ways to change what JAX does from outside."""

import functools
import sys
from collections.abc import Callable
from typing import Any


class Disguise:
    """Stands for an object, but for the attributes that it is given."""

    def __init__(self, original: Any, **attributes: Any) -> None:
        self.__dict__.update(attributes, _original=original)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)


def wrap(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replaces `owner.name` with a function that gets the original as its first argument."""

    def install(replacement: Callable[..., Any]) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            return replacement(original, *args, **kwargs)

        setattr(owner, name, wrapper)
        # Other modules of JAX may already hold the function under the same name.
        for module_name, module in list(sys.modules.items()):
            if module_name.startswith("jax.") and vars(module).get(name) is original:
                setattr(module, name, wrapper)

    return install

"""Calling a kernel without working out its arguments' types each time."""

from collections.abc import Callable
from typing import Any

import numba


def direct(kernel: Any) -> Callable[..., Any]:
    """The kernel, for calls whose arguments all have the types and layouts of the first call's.

    Numba takes longer to type a few named tuples of arrays than a small kernel takes to run.
    """
    entry: Any = None

    def call(*arguments: Any) -> Any:
        nonlocal entry
        if entry is None:
            types = tuple(map(numba.typeof, arguments))
            # `compile` waits for any other thread's compiling, even if it has nothing to do.
            known = kernel.overloads.get(types)
            entry = known.entry_point if known else kernel.compile(types)
        return entry(*arguments)

    return call

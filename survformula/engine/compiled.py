"""Compile a loop with numba when it is first called, so that importing it costs nothing."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_unregistered: list[Callable[..., Any]] = []


def subroutine(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Let compiled functions call this one. Keep it in their file, whose changes renew the cache."""
    _unregistered.append(function)
    return function


def compiled(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Decorate a self-contained loop over arrays; ``.__wrapped__`` is the uncompiled function.

    The machine code is cached beside the source or, where that is read-only, in the user's cache
    directory. It can call only functions marked `subroutine`.
    """

    @functools.cache
    def kernel() -> Callable[Arguments, Result]:
        import numba

        while _unregistered:
            numba.extending.register_jitable(error_model="numpy")(_unregistered.pop())
        jit: Any = functools.partial(numba.njit, function, nogil=True, error_model="numpy")
        try:
            return jit(cache=True)
        except RuntimeError:  # numba found nowhere to write, as in a container with no home directory.
            return jit()

    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return kernel()(*args, **kwargs)

    return call

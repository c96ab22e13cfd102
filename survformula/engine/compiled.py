"""Compile a loop with numba when it is first called, so that importing it costs nothing."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def compiled(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Decorate a self-contained loop over arrays; ``.__wrapped__`` is the uncompiled function.

    The machine code is cached beside the source or, where that is read-only, in the user's cache
    directory. One compiled function cannot call another: nest helpers inside it.
    """

    @functools.cache
    def kernel() -> Callable[Arguments, Result]:
        import numba

        jit: Any = functools.partial(numba.njit, function, nogil=True, error_model="numpy")
        try:
            return jit(cache=True)
        except RuntimeError:  # numba found nowhere to write, as in a container with no home directory.
            return jit()

    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return kernel()(*args, **kwargs)

    return call

"""Kernels: functions that numba compiles on first use, that check their arguments, and that run on all threads."""

import ctypes
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from bsscli.arrays import aligned
from bsscli.kernels import cache
from bsscli.kernels.lanes import WIDTH
from bsscli.kernels.threads import spread

F = TypeVar("F", bound=Callable[..., Any])
DEVICE_FUNCTIONS: list[Callable[..., Any]] = []
TASK_BYTES = 64  # first, last, the scratch bytes used and those there are, as int64; the scratch memory follows
_MOST_UNROLLED = 8
_local = threading.local()
_compiling = threading.Lock()


def device(function: F) -> F:
    """Marks a function that kernels call."""
    DEVICE_FUNCTIONS.append(function)
    return function


def kernel(shapes: str, over: str = "g", unrolled: str = "") -> Callable[[Callable[..., None]], "Kernel"]:
    """`shapes` names the axes of each array argument, as in "n t f, n n f"; one name is one size.

    Axis f holds bins, a multiple of WIDTH of them, and g their groups. The threads divide the axis `over`.
    The size of the axis `unrolled`, if it is small, is compiled in.
    """
    return lambda function: Kernel(function, [axes.split() for axes in shapes.split(",")], over, unrolled)


class Kernel:
    """Called with the function's arguments but the last, `task`. Each mix of dtypes compiles anew."""

    def __init__(self, function: Callable[..., None], shapes: list[list[str]], over: str, unrolled: str) -> None:
        self._function, self._shapes, self._over, self._unrolled = function, shapes, over, unrolled
        self._entries: dict[cache.Signature, Callable[[int, int], None]] = {}

    def __call__(self, *arguments: Any) -> None:
        sizes, shapes = self._sizes([a for a in arguments if isinstance(a, np.ndarray)]), iter(self._shapes)
        fixed = {self._unrolled: size} if (size := sizes.get(self._unrolled, 0)) <= _MOST_UNROLLED else {}
        values = [np.asarray(a) for a in arguments]
        signature = tuple(
            (a.dtype.char, tuple(fixed.get(axis, 0) for axis in (next(shapes) if a.ndim else ()))) for a in values
        )
        if signature not in self._entries:
            with _compiling:
                if signature not in self._entries:
                    address = cache.entry(self._function, signature, DEVICE_FUNCTIONS)
                    self._entries[signature] = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)(address)
        table = np.array([word for value in values for word in (value.ctypes.data, *value.shape)], np.int64)
        spread(_run, sizes[self._over], self._entries[signature], table.ctypes.data)

    def _sizes(self, arrays: list[Any]) -> dict[str, int]:
        sizes: dict[str, int] = {}
        for array, axes in zip(arrays, self._shapes, strict=True):
            for axis, size in zip(axes, array.shape, strict=False):
                sizes.setdefault(axis, int(axis) if axis.isdigit() else size)
            if array.shape != tuple(sizes.get(axis) for axis in axes) or not array.flags.c_contiguous:
                raise ValueError(f"{self._function.__name__} needs a C-contiguous {axes} of {sizes}, not {array.shape}")
        if "f" in sizes and sizes["f"] != WIDTH * sizes.setdefault("g", sizes["f"] // WIDTH):
            raise ValueError(f"{self._function.__name__} needs bins padded to groups of {WIDTH}, not {sizes}")
        return sizes


def _run(entry: Callable[[int, int], None], table: int, first: int, last: int) -> None:
    """A kernel that runs out of scratch memory returns at once, and is run again with more."""
    while True:
        task = _local.__dict__.get("task", np.empty(TASK_BYTES // 8, np.int64))
        task[:4] = first, last, TASK_BYTES, task.nbytes
        entry(table, task.ctypes.data)
        if task[2] <= task.nbytes:
            return
        _local.task = aligned((int(task[2]) // 6,), np.int64)

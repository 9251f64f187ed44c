"""From a Python function to an object file with one symbol, `entry(table, task)`, that needs nothing of numba's."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from numba import types
from numba.extending import register_jitable

from bsscli.kernels.native.tiles import pointer

_OPTIONS = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz", "arcp"}, "forceinline": True}
_registered = cache(register_jitable(**_OPTIONS))
_WORDS = types.CPointer(types.int64)


def machine_code(
    function: Callable[..., None],
    signature: Sequence[tuple[str, Sequence[int]]],
    devices: Sequence[Callable[..., Any]],
    target: Any,
) -> bytes:
    """The table holds the address of each argument, followed by its shape."""
    for called in (*devices, function):
        _registered(called)
    arguments, at = [], 0
    for dtype, sizes in signature:
        shape = "".join(f"{size or f'table[{at + 1 + axis}]'}, " for axis, size in enumerate(sizes)) or "1"
        kind = np.dtype(dtype).name.replace("bool", "bool_")
        arguments.append(f"carray(pointer(table[{at}]), ({shape}), np.{kind}){'' if sizes else '[0]'}")
        at += 1 + len(sizes)
    names = {"function": function, "carray": numba.carray, "pointer": pointer, "np": np}
    entry = eval(f"lambda table, task: function({', '.join(arguments)}, task)", names)
    compiled = numba.cfunc(types.void(_WORDS, _WORDS), error_model="numpy")(entry)
    module = llvm.parse_assembly(compiled.inspect_llvm())
    for defined in module.functions:
        if defined.name == compiled.native_name:
            defined.name = "entry"
        elif not defined.is_declaration:
            defined.linkage = "internal"
    passes = llvm.create_pass_builder(target, llvm.create_pipeline_tuning_options(speed_level=3))
    passes.getModulePassManager().run(module, passes)
    if needed := [f.name for f in module.functions if re.match("NRT_|numba_|_?Py", f.name)]:
        raise TypeError(f"{function.__name__} allocates or raises, which a kernel cannot: it needs {needed}")
    return bytes(target.emit_object(module))

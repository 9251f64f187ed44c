"""Sixteen frequency bins as one number: what kernels are written in.

Separation does the same small-matrix algebra in every bin. A kernel is written for one bin, with scalars; here each
scalar is a SIMD vector of WIDTH neighbouring bins, so that even a 2 x 2 solve fills the vector unit.

    @kernel("t f, 1 f")
    def energy(spectra, out, task):                # spectra (frame, bin) complex, out (1, bin) real
        for group in assigned(task):
            x, total = bins(spectra, group), 0.0   # x[t] holds frame t of the group's bins
            for t in range(len(x)):
                total += abs2(x[t])
            bins(out, group)[0] = total

Values have + - * /, `.real`, `.imag`, `<` and `>` (1 or 0 in each lane), and the functions below. Python numbers mix
in without widening float32. A tile is indexed by integers alone, none negative; fewer indices than axes give a smaller
tile. `native/` gives all this its meaning, and is imported only to compile.
"""

from collections.abc import Callable
from typing import Any

WIDTH = 16
Value = Any  # one number for each bin of a group
Tile = Any  # the bins of one group in an array, or scratch memory
Task = Any  # one thread's share of a call, and its scratch memory


def padded_size(count: int) -> int:
    """The least number of bins from `count` on that a kernel takes."""
    return count + -count % WIDTH


def _builtin() -> Callable[..., Any]:
    def function(*arguments: Any) -> Any:
        raise TypeError("lanes exist only inside kernels")

    return function


assigned = _builtin()  # (task): the range of groups, or of other items, that this thread works on
bins = _builtin()  # (array, group): a tile of one group of its bins, to read and write
zeros = _builtin()  # (task, shape, dtype or a tile): scratch lanes. Only at the top of a kernel, which may start again
registers = _builtin()  # (shape, dtype): a small matrix on the stack, not zeroed. At the top of a kernel
flat = _builtin()  # (tile): a row of float32 scratch lanes as a plain array
across = _builtin()  # the sum of a real value over the group's bins, as an ordinary number
real, imag, conj, abs2, sqrt = (_builtin() for _ in range(5))
log = _builtin()  # of a positive normal number, to float32's precision
exp = _builtin()  # to float32's precision; the argument is held within ±80
maximum, minimum = _builtin(), _builtin()
where = _builtin()  # (a < b, then, otherwise)
compose = _builtin()  # (real, imag)

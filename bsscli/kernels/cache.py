"""Machine code on disk. A run that finds its kernels there never imports numba, which takes half a second.

Fresh code is loaded just as stored code is, so the first run gives the same samples as every later one.
"""

import hashlib
import logging
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

Signature = tuple[tuple[str, tuple[int, ...]], ...]  # the dtype and the shape of each argument; 0 is any size
_HOME = Path(__file__).parent
_engines: list[Any] = []  # they own the loaded code


def entry(function: Callable[..., None], signature: Signature, devices: Sequence[Callable[..., Any]]) -> int:
    """The address of `function`'s machine code. A file that is stale or damaged is replaced."""
    import llvmlite.binding as llvm

    identity = f"{function.__code__.co_filename} {function.__qualname__} {signature} {_processor()}"
    name = f"{function.__name__.strip('_')}-{hashlib.sha256(identity.encode('utf-8', 'replace')).hexdigest()[:16]}.nbo"
    sources = b"".join(map(_digest, sorted({*_HOME.rglob("*.py"), *_files(function, devices)})))
    if not (code := _stored(name, sources)):
        from bsscli.kernels.native.build import machine_code

        _announce("compiling kernels for this machine; later runs reuse them")
        code = machine_code(function, signature, devices, _target())
        _store(name, hashlib.sha256(sources + code).digest() + code)
    _engines.append(engine := llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target()))
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return int(engine.get_function_address("entry"))


def _files(function: Callable[..., Any], devices: Sequence[Callable[..., Any]]) -> set[Path]:
    """Where a function and all that it calls are written."""
    called = [d for d in devices if d.__name__ in function.__code__.co_names and d is not function]
    return {Path(function.__code__.co_filename)}.union(*(_files(other, devices) for other in called))


@cache
def _digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


@cache
def _processor() -> tuple[str, str, str]:
    """Its name and features, for which numba's own variables stand in, and the compiler's version."""
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    name = os.environ.get("NUMBA_CPU_NAME")
    features = os.environ.get("NUMBA_CPU_FEATURES", "" if name else llvm.get_host_cpu_features().flatten())
    return name or llvm.get_host_cpu_name(), features, str(llvm.llvm_version_info)


def _target() -> Any:
    import llvmlite.binding as llvm

    name, features, _ = _processor()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(name, features, opt=3, jit=True)


def _folders() -> list[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "bsscli")]
    usual = {"win32": "~/AppData/Local", "darwin": "~/Library/Caches"}.get(sys.platform, "~/.cache")
    return [_HOME / "__pycache__", Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser(usual), "bsscli")]  # noqa: PTH111


def _stored(name: str, sources: bytes) -> bytes | None:
    for folder in _folders():
        with suppress(OSError):
            data = (folder / name).read_bytes()
            if data[:32] == hashlib.sha256(sources + data[32:]).digest():
                return data[32:]
    return None


def _store(name: str, data: bytes) -> None:
    for folder in _folders():
        with suppress(OSError):  # a file that is left half written fails its checksum
            folder.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
            return
    _announce("the kernels cannot be stored; set NUMBA_CACHE_DIR to a writable folder to keep them")


@cache
def _announce(message: str) -> None:
    logging.getLogger("bsscli").info(message)

"""Stretches of a file as files of their own, and the temporary files that reading needs."""

import io
import shutil
import threading
from collections.abc import Mapping
from contextlib import ExitStack
from tempfile import SpooledTemporaryFile, TemporaryFile
from typing import IO, cast

_IN_MEMORY = 1 << 24  # bytes of decoded audio; more go to a temporary file


class Span:
    """Some bytes of a file, for any thread to read. It has no name, so no library can go by one."""

    def __init__(self, file: IO[bytes], lock: threading.Lock, start: int = 0, size: int | None = None) -> None:
        self.file, self.lock, self.start, self._at = file, lock, start, 0
        self.size = file.seek(0, io.SEEK_END) - start if size is None else size

    def part(self, start: int, stop: int | None = None) -> "Span":
        return Span(self.file, self.lock, self.start + start, (self.size if stop is None else stop) - start)

    def peek(self, at: int, count: int) -> bytes:
        if not 0 <= at < self.size:
            return b""
        with self.lock:
            self.file.seek(self.start + at)
            return self.file.read(min(count, self.size - at))

    def read(self, count: int = -1, /) -> bytes:
        data = self.peek(self._at, self.size if count < 0 else count)
        self._at += len(data)
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = max(offset + (0, self._at, self.size)[whence], 0)
        return self._at

    def tell(self) -> int:
        return self._at

    def close(self) -> None:
        """Whoever still reads finds the end."""
        self.size = 0


class Scratch(ExitStack):
    """The open files of one recording."""

    def __init__(self) -> None:
        super().__init__()
        self.lock, self._spools = threading.Lock(), dict[int, IO[bytes]]()

    def spool(self, number: int = 0) -> IO[bytes]:
        """Where decoded audio is appended. Streams that are decoded side by side each take a number."""
        if number not in self._spools:
            self._spools[number] = self.enter_context(SpooledTemporaryFile(_IN_MEMORY))  # noqa: SIM115
        self._spools[number].seek(0, io.SEEK_END)
        return self._spools[number]

    def copy(self, source: IO[bytes] | Span, patches: Mapping[int, bytes] | None = None) -> Span:
        """What is left to read of `source`, in a temporary file, with other bytes at the places of `patches`."""
        file = self.enter_context(TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(source, file)
        for at, data in (patches or {}).items():
            file.seek(at)
            file.write(data)
        file.flush()
        return Span(cast(IO[bytes], file.raw), self.lock)  # libsndfile moves the descriptor behind a buffer's back

"""Where the audio lies in a chunked file (WAV, RF64, Wave64, AIFF, CAF), whatever its header claims."""

import re
import struct
from dataclasses import dataclass

from bsscli.audio.frames import after_tags
from bsscli.audio.kinds import begins, identify, next_start
from bsscli.audio.sound import CUT_SHORT, DAMAGED, UNFINISHED
from bsscli.audio.spans import Span
from bsscli.errors import InputError

_TAG = re.compile(rb"[\w (][\w )]{3}")
_METADATA = re.compile(rb"LIST|JUNK|bext|iXML|axml|cue |smpl|_PMX|id3 |ID3|TAG|APETAGEX")
_WINDOW = 1 << 20  # bytes that are searched at once
_MOST_CHUNKS = 1000


@dataclass(frozen=True)
class Dialect:
    name: str
    magic: bytes  # a pattern for the file's first bytes; the first chunk follows it
    size: str  # the struct format of a chunk's size
    tag_bytes: int = 4
    align: int = 2
    counted: int = 0  # bytes of its own header that a chunk's size includes
    audio: bytes = b"data"
    form: bytes = b"fmt "

    @property
    def header(self) -> int:
        return self.tag_bytes + struct.calcsize(self.size)


_DIALECTS = (
    Dialect("WAV", rb"RIFF....WAVE", "<I"),
    Dialect("WAV", rb"RIFX....WAVE", ">I"),
    Dialect("RF64", rb"(RF|BW)64....WAVE", "<I"),
    Dialect("W64", rb"riff.{20}wave.{12}", "<Q", tag_bytes=16, align=8, counted=24),
    Dialect("AIFF", rb"FORM....AIF[FC]", ">I", audio=b"SSND", form=b"COMM"),
    Dialect("CAF", rb"caff....", ">Q", align=1, form=b"desc"),
)


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    chunks: dict[bytes, bytes]  # the beginning of each chunk, by its tag
    start: int  # of the audio chunk's body, in bytes
    size: int  # of what is really there
    warning: str | None  # set where the header gave another size

    @property
    def patches(self) -> dict[int, bytes]:
        """What gives the audio chunk its true size, for libraries that believe the header."""
        size = struct.Struct(self.dialect.size)
        true = size.pack(min(self.size + self.dialect.counted, 256**size.size - 1))
        return {self.start - size.size: true} if self.warning else {}


def locate(file: Span) -> Layout:
    """Walk the chunks, up to the end or to a file that was pasted on."""
    heads = ((dialect, re.match(dialect.magic, file.peek(0, 40), re.DOTALL)) for dialect in _DIALECTS)
    dialect, at = next(((dialect, head.end()) for dialect, head in heads if head), (None, 0))
    if not dialect:
        raise InputError(DAMAGED)
    walk, chunks, audio = _Walk(file, dialect), dict[bytes, bytes](), None
    body = at
    for _ in range(_MOST_CHUNKS):
        tag, size = walk.chunk(at)
        if not tag and not audio:  # a wrong size or a missing pad byte: find the next chunk that matters
            lost = dialect.audio if dialect.form in chunks else dialect.form
            if (found := file.peek(body, _WINDOW).find(lost)) >= 0:
                tag, size = walk.chunk(at := body + found)
        if not tag or begins(file, at):
            break
        body = at + dialect.header
        if tag == dialect.audio and not audio:
            if len(sizes := chunks.get(b"ds64", b"")) >= 16 and size in (0, 0xFFFFFFFF):
                (size,) = struct.unpack_from("<Q", sizes, 8)
            size, warning = walk.true_size(body, size)
            audio = body, size, warning
        chunks.setdefault(tag, file.peek(body, min(size, _WINDOW if tag == b"iXML" else 512)))
        at = body + size + -size % dialect.align
    if not audio or dialect.form not in chunks:
        raise InputError(DAMAGED)
    return Layout(dialect, chunks, *audio)


@dataclass(frozen=True)
class _Walk:
    file: Span
    dialect: Dialect

    def chunk(self, at: int) -> tuple[bytes, int]:
        """The tag and the size of the chunk at `at`; the tag is empty if there is none."""
        head = self.file.peek(at, self.dialect.header)
        if len(head) < self.dialect.header or not _TAG.match(head):
            return b"", 0
        (size,) = struct.unpack(self.dialect.size, head[self.dialect.tag_bytes :])
        return head[:4], max(size - self.dialect.counted, 0)

    def true_size(self, start: int, claimed: int) -> tuple[int, str | None]:
        """The size of the audio that begins at `start`, and a warning if it is not the one claimed."""
        for size in range(claimed, self.file.size - start + 1, 1 << 32):  # a 32-bit size wraps round at 4 GiB
            if self._ends_audio(start + size) or self._ends_audio(start + size + -size % self.dialect.align):
                return size, None if size == claimed else UNFINISHED
        rest = (self.file.peek(at, _WINDOW) for at in range(start + claimed, self.file.size, _WINDOW))
        if claimed <= self.file.size - start and all(part == bytes(len(part)) for part in rest):  # only padding follows
            return claimed, None
        if claimed and (kind := identify(self.file, start + claimed)[0]) and kind.name in ("MP3", "MPEG-TS"):
            return claimed, None  # these have no header, but their frames do not follow each other by chance
        # Programs that cannot go back to the header leave a size near the largest signed or unsigned one.
        placeholder = claimed >= 1 << 62 or any(abs(claimed - (1 << bits)) <= 1 << 16 for bits in (31, 32))
        end = next_start(self.file, start)
        cut = claimed > end - start and not placeholder
        return self._before_metadata(start, end) - start, CUT_SHORT if cut else UNFINISHED

    def _ends_audio(self, at: int) -> bool:
        """Whether another chunk, a tag, another file or the end follows."""
        tag, size = self.chunk(at)
        fits = at + self.dialect.header + size <= self.file.size
        chunk = (tag and fits) or _METADATA.match(self.file.peek(at, 8))
        return at == self.file.size or bool(chunk) or begins(self.file, at)

    def _before_metadata(self, start: int, end: int) -> int:
        """Where the chunks begin that were appended to audio of unknown size."""
        first = max(start, end - _WINDOW)
        for found in reversed(list(_METADATA.finditer(self.file.peek(first, end - first)))):
            at = first + found.start()
            after = after_tags(self.file.part(0, end + 1), at)
            if after == end or 0 <= end - (at + self.dialect.header + self.chunk(at)[1]) < self.dialect.align:
                end = at
        return end

"""How a result's audio is stored."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import IO

from bsscli.audio.recording import Recording
from bsscli.audio.write import Writer
from bsscli.dsp.signal import Signal, pieces
from bsscli.repair.parts import moved_stamp
from bsscli.results import interrupts


@dataclass(frozen=True)
class Encoding:
    """As `Writer` takes it."""

    bits: int | None
    is_float: bool
    time_reference: int | None = None
    flac: bool = False
    mp3: bool = False

    @classmethod
    def of(cls, recording: Recording, flac: bool, mp3: bool) -> "Encoding":
        return cls(recording.bits, recording.is_float, recording.time_reference, flac, mp3)

    def later(self, samples: int, rate: int) -> "Encoding":
        """For a part that begins so much later. Without a stamp, the whole counts as beginning at 0."""
        stamp = self.time_reference
        return replace(self, time_reference=moved_stamp(stamp, samples, rate) if stamp else samples or stamp)

    def writer(self, path: Path | IO[bytes], rate: int, channels: int, length: int) -> Writer:
        return Writer(path, rate, channels, length, **asdict(self))

    def save(self, path: Path | IO[bytes], signal: Signal, gain: float = 1) -> Writer:
        with self.writer(path, signal.rate, signal.channels, signal.length) as writer:
            for piece in pieces(signal):
                interrupts.check()
                writer.write(gain * piece)
        return writer

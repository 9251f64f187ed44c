"""The clean clips and the measured responses that the benchmarks draw on."""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile as sf
import soxr

from bsscli import InputError

RATES = {"speech": 16_000, "music": 44_100}
SPEECH_RATE = RATES["speech"]
Rng = np.random.Generator


class LackingError(InputError):
    """The corpus does not hold what a scene needs."""


@dataclass(frozen=True)
class Corpus:
    """Clips in speech/ and music/, or just talkers. Measured responses, a file for each place, are optional:
    a dummy head's as rooms/*_AZIMUTH.flac, and an array's in arrays/ROOM/."""

    folder: Path

    def files(self, kind: str) -> list[Path]:
        folder = Path(self.folder) / kind
        if kind == "speech" and not folder.is_dir():
            folder = folder.parent
        return sorted(path for path in folder.glob("*") if path.suffix.lower() in (".flac", ".wav", ".ogg", ".mp3"))

    def clips(self, rng: Rng, kind: str, count: int, seconds: float, rate: int | None = None) -> np.ndarray:
        """Different clips (count, sample), by default at RATES[kind], centred and of unit power. Short ones repeat."""
        rate = rate or RATES[kind]
        picked = [sf.read(path, always_2d=True) for path in _some(rng, self.files(kind), count, f"{kind}/")]
        mono = [x.mean(axis=1) if own == rate else soxr.resample(x.mean(axis=1), own, rate) for x, own in picked]
        clips = np.stack([np.resize(x, int(seconds * rate)) for x in mono])
        clips -= clips.mean(axis=1, keepdims=True)
        return clips / clips.std(axis=1, keepdims=True)

    def head(self, rng: Rng, count: int) -> list[Path]:
        """A dummy head's responses, at least 30 degrees apart."""
        ends = tuple(f"_{azimuth:+03d}" for azimuth in range(-75, 76, 30))
        return _some(rng, [path for path in self.files("rooms") if path.stem.endswith(ends)], count, "rooms/")

    def array(self, rng: Rng, count: int) -> list[Path]:
        """Responses from different places in one room."""
        (room,) = _some(rng, sorted(path.name for path in self.folder.glob("arrays/*/")), 1, "arrays/")
        return _some(rng, self.files(f"arrays/{room}"), count, f"arrays/{room}/")


def _some(rng: Rng, found: list, count: int, where: str) -> list:
    if len(found) < count:
        raise LackingError(f"the corpus has {len(found)} in {where}, and this needs {count}")
    return [found[i] for i in rng.choice(len(found), count, replace=False)]


def parser_with_corpus(description: str | None, writes: bool = False) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--corpus", type=lambda name: Corpus(Path(name)), default="sample_audio", help=Corpus.__doc__)
    if writes:
        parser.add_argument("--write", action="store_true", help="put the figures in the manual")
    return parser

"""Clean 16 kHz mono clips for training, in folders that `bsscli.draw` takes: a file or a subfolder is one talker.

speech  The corpus, each talker also slower and faster: LibriSpeech (Panayotov et al.), CC BY 4.0.
        asterisk-core-sounds: English and Spanish by Allison Smith, French by June Wallack, CC BY-SA 3.0.
unseen  Other languages, for validation only. asterisk-core-sounds: Italian by Carlo Flora, Russian from Maxim Topal
        (ivrvoice.ru), CC BY 3.0. Letters and syllables of KLettres (KDE), strung together, GPL-2.0-or-later.
music   Seeded tunes, played by FluidSynth on the Fluid R3 sound font (Frank Wen, Toby Smithe), MIT.
noise   Machines, traffic, fire and birds from LinCity-NG's sound effects, CC BY-SA 2.0 or GPL-2.0-or-later.

The English and French talkers of sample_audio/speech are in `speech`, and its Italian and Russian ones in `unseen`.
"""

import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
import soundfile
import soxr

from bsscli.arrays import Array, decibels
from bsscli.audio.read import load
from bsscli.errors import InputError
from bsscli.simulate.clips import Clips
from training.tunes import KINDS, tune

RATE = 16000
SHARE = Path("/usr/share")

_SEED = 0
_PEAK = 0.7  # of full scale, in every file
_SPEEDS = (0.88, 1.0, 1.13)  # two semitones each way moves pitch and formants as far as another talker's
_SPEECH_SECONDS = 14  # as long as LibriSpeech's utterances
_MOST_FILES = 16  # of one voice: four minutes
_FRAME = RATE // 100
_SILENT_DB = 30  # below the loudest frame
_PAUSE_FRAMES = 10  # kept on each side of a sound, so that sentences are 0.2 s apart
_SYLLABLE_PAUSE_FRAMES = 4
_SENTENCE_BYTES = 16000  # 2 s of G.722; shorter prompts are single words and beeps
_TUNES = 208
_TUNE_SECONDS = 12
_SYNTH_RATE = 48000  # FluidSynth aliases at lower rates
_SOUND_FONT = "sounds/sf2/FluidR3_GM.sf2"
_VOICES = {"en": "en_US_f_Allison", "es": "es_MX_f_Allison", "fr": "fr_CA_f_June"}
_UNSEEN_VOICES = {"it": "it_IT_m_Carlo", "ru": "ru_RU_f_IvrvoiceRU"}
_SYLLABLES = ("de", "lt", "nds", "tn", "uk")  # KLettres' languages with the least noise
_NOISES = (
    *("CoalMine", "Fire", "IndustryHigh", "IndustryLight", "Mill", "OreMine", "PowerCoal"),
    *("RailTrain", "Recycle", "TraficHigh", "TraficLow", "Water", "WindMill"),
)

Named = Iterator[tuple[str, Array]]  # clips, each with its path in the folder


@dataclass(frozen=True)
class Material:
    speech: Path
    unseen: Path
    music: Path
    noise: Path


def gather(corpus: Path, work: Path) -> Material:
    """Make the folders that `work` lacks. Each appears whole or not at all."""
    return Material(
        speech=_stored(work / "speech", _talkers(corpus), _prompts(_VOICES)),
        unseen=_stored(work / "unseen", _prompts(_UNSEEN_VOICES), _syllables()),
        music=_stored(work / "music", _music()),
        noise=_stored(work / "noise", _noises()),
    )


def _stored(folder: Path, *parts: Named) -> Path:
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as staging:
            for part in parts:
                for name, clip in part:
                    path = Path(staging, folder.name, f"{name}.flac")
                    path.parent.mkdir(parents=True, exist_ok=True)
                    soundfile.write(path, clip * (_PEAK / np.abs(clip).max()), RATE)
            Path(staging, folder.name).rename(folder)
    return folder


def _installed(path: Path | None, package: str) -> Path:
    if path is None or not path.exists():
        raise InputError(f"{package} is missing; run: sudo apt-get install --no-install-recommends {package}")
    return path


def _mono(path: Path, speed: float = 1.0) -> Array:
    x, rate = load(path)
    clip: Array = soxr.resample(x.mean(axis=0), rate * speed, RATE)
    return clip


def _talkers(corpus: Path) -> Named:
    for talker, paths in enumerate(Clips.of(corpus).talkers):
        for speed in _SPEEDS:
            for k, path in enumerate(paths[:_MOST_FILES]):
                yield f"corpus-{talker:03}-x{speed:.2f}/{k:02}-{path.stem}", _mono(path, speed)


def _prompts(voices: dict[str, str]) -> Named:
    for language, voice in voices.items():
        folder = _installed(SHARE / "asterisk/sounds" / voice, f"asterisk-core-sounds-{language}-g722")
        # The prompts named tt- are jokes, with screaming monkeys among them.
        paths = [p for p in folder.glob("*.g722") if p.stat().st_size > _SENTENCE_BYTES and p.name[:3] != "tt-"]
        yield from _strung(f"asterisk-{language}", map(_g722, _shuffled(paths)), _PAUSE_FRAMES)


def _g722(path: Path) -> Array:
    with av.open(path, format="g722") as file:
        clip: Array = np.concatenate([frame.to_ndarray()[0] for frame in file.decode(audio=0)]) / 2**15
    return clip


def _syllables() -> Named:
    for language in _SYLLABLES:
        paths = _installed(SHARE / "klettres" / language, "klettres-data").glob("*/*.ogg")
        yield from _strung(f"klettres-{language}", map(_mono, _shuffled(paths)), _SYLLABLE_PAUSE_FRAMES)


def _shuffled(paths: Iterable[Path]) -> list[Path]:
    ordered = sorted(paths)
    return [ordered[k] for k in np.random.default_rng(_SEED).permutation(len(ordered))]


def _strung(talker: str, clips: Iterable[Array], pause: int) -> Named:
    """One talker's clips end to end and at one level, without their silences, in files of equal length."""
    sounds = [_without_silence(clip, pause) for clip in clips]
    speech = np.concatenate([sound / sound.std() for sound in sounds])
    size = _SPEECH_SECONDS * RATE
    for k in range(min(len(speech) // size, _MOST_FILES)):
        yield f"{talker}/{k:02}", speech[k * size : (k + 1) * size]


def _without_silence(clip: Array, pause: int) -> Array:
    """What lies within `pause` frames of a sound, faded at each cut."""
    frames = clip[: len(clip) // _FRAME * _FRAME].reshape(-1, _FRAME)
    level = decibels(frames.var(axis=1))
    near = np.convolve(level > level.max() - _SILENT_DB, np.ones(2 * pause + 1))[pause:-pause] > 0
    edges = np.flatnonzero(np.diff(near, prepend=False, append=False)).reshape(-1, 2)
    return np.concatenate([_faded(frames[start:stop].ravel()) for start, stop in edges])


def _faded(clip: Array) -> Array:
    ramp = np.minimum(np.arange(len(clip)) / _FRAME, 1)
    faded: Array = clip * ramp * ramp[::-1]
    return faded


def _music() -> Named:
    program = shutil.which("fluidsynth")
    synth = _installed(Path(program) if program else None, "fluidsynth")
    font = _installed(SHARE / _SOUND_FONT, "fluid-soundfont-gm")
    options = f"-niq --reverb=0 --chorus=0 -r {_SYNTH_RATE} -O float -o synth.dynamic-sample-loading=1".split()
    with tempfile.TemporaryDirectory() as scratch:
        midi, sound = Path(scratch, "tune.mid"), Path(scratch, "tune.wav")
        for k in range(_TUNES):
            kind = list(KINDS)[k % len(KINDS)]
            midi.write_bytes(tune(kind, _TUNE_SECONDS, np.random.default_rng([_SEED, k])))
            subprocess.run([synth, *options, "-F", sound, font, midi], check=True, capture_output=True)
            yield f"{kind}-{k:03}", _faded(_mono(sound)[: _TUNE_SECONDS * RATE])


def _noises() -> Named:
    """Most have a rate of 11 kHz. They are played faster, so that they fill the band."""
    folder = _installed(SHARE / "games/lincity-ng/sounds", "lincity-ng-data")
    for kind in _NOISES:
        for path in sorted(folder.glob(f"{kind}[0-9FLM]*.wav")):
            clip = _mono(path, speed=max(RATE / soundfile.info(path).samplerate, 1))
            yield path.stem, _faded(clip - clip.mean())

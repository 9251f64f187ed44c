"""Word errors of a recogniser on meetings: bsscli's segments beside the first channel cut at the true turns.

    python -m benchmarks.words [--corpus DIR] [--seeds 101 102 103] [--seconds 40] [OPTIONS]

The reference is Whisper's own transcript of each talker alone, so it is model-labelled. There are two: of the dry clip,
and of the talker as the first microphone hears them, echo and all, which is what a flawless separation gives. Each
track's words are set against one talker's, under the best pairing; those of a talker or track left over are all errors.
It exits 1 if, against either, bsscli has more than a quarter of the first channel's errors. Whisper is told that it
hears English, which three of the sample talkers do not speak, so give a --corpus that is English.
"""

import re
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.corpus import SPEECH_RATE, parser_with_corpus
from benchmarks.families import FAMILIES, SEEDS, si_sdr
from benchmarks.report import print_header, print_row, run_bsscli
from bsscli.audio.read import load
from bsscli.audio.rttm import Turn
from bsscli.audio.write import save
from bsscli.simulate.scene import Scene

MODEL = "openai/whisper-base"
MOST = 0.25  # of the first channel's errors
WINDOW = 30 * SPEECH_RATE  # the most that Whisper hears at once
Segment = tuple[str, np.ndarray]  # a speaker, and the samples of one turn


class Recogniser:
    def __init__(self) -> None:
        from transformers import WhisperForConditionalGeneration, WhisperProcessor, logging

        logging.set_verbosity_error()
        self.processor = WhisperProcessor.from_pretrained(MODEL)
        self.model = WhisperForConditionalGeneration.from_pretrained(MODEL)

    def transcripts(self, segments: Iterable[Segment]) -> list[list[str]]:
        """Each speaker's words."""
        said = defaultdict(list)
        for speaker, x in segments:
            for at in range(0, len(x), WINDOW):
                said[speaker] += self.words(x[at : at + WINDOW])
        return list(said.values())

    def words(self, x: np.ndarray) -> list[str]:
        heard = self.processor(0.5 * x / (np.abs(x).max() + 1e-9), sampling_rate=SPEECH_RATE, return_tensors="pt")
        most = 8 + 8 * len(x) // SPEECH_RATE  # tokens: more than anybody says, so that a loop does not decide the score
        tokens = self.model.generate(heard.input_features, language="en", task="transcribe", max_new_tokens=most)
        return re.findall(r"[\w']+", self.processor.decode(tokens[0], skip_special_tokens=True).lower())


def edits(a: list[str], b: list[str]) -> int:
    """Levenshtein's distance."""
    row = list(range(len(b) + 1))
    for i, word in enumerate(a, 1):
        above, row = row, [i]
        for j, other in enumerate(b):
            row.append(min(above[j] + (word != other), above[j + 1] + 1, row[j] + 1))
    return row[-1]


def word_errors(true: list[list[str]], found: list[list[str]]) -> int:
    true, found = true + [[]] * (len(found) - len(true)), found + [[]] * (len(true) - len(found))
    table = np.array([[edits(a, b) for b in found] for a in true])
    return int(table[linear_sum_assignment(table)].sum())


def cut(tracks: dict[str, np.ndarray], turns: Iterable[Turn]) -> list[Segment]:
    return [
        (name, tracks[name][round(start * SPEECH_RATE) : round(end * SPEECH_RATE)])
        for name, start, end in sorted(turns, key=lambda turn: turn.start)
        if name in tracks
    ]


def named(tracks: Iterable[np.ndarray]) -> dict[str, np.ndarray]:
    return {f"source_{number}": track for number, track in enumerate(tracks, 1)}


def separated(scene: Scene, true_turns: bool, options: list[str]) -> list[Segment]:
    """The command line's segments, or its tracks cut at the true turns."""
    with tempfile.TemporaryDirectory() as name:
        save(Path(name, "meeting.wav"), scene.mixture, scene.rate)
        run_bsscli(Path(name), "separate", "meeting.wav", "--segments", *options)
        result = Path(name, "separated/meeting")
        tracks = {path.stem: load(path)[0][0] for path in result.glob("source_*.wav")}
        if not true_turns:
            return [(path.stem.partition("_")[2], load(path)[0][0]) for path in sorted(result.glob("segments/*"))]
    found = np.stack(list(tracks.values()))
    likeness = np.max([si_sdr(heard, found) for heard in scene.references.swapaxes(0, 1)], axis=0)
    pairs = zip(*linear_sum_assignment(likeness, maximize=True), strict=True)
    return cut({f"source_{k + 1}": found[track] for k, track in pairs}, scene.turns)


def main() -> bool:
    parser = parser_with_corpus(__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    parser.add_argument("--seconds", type=float, default=40, help="of each meeting")
    parser.add_argument("--true-turns", action="store_true", help="cut bsscli's tracks at the true turns, too")
    parser.add_argument("--dereverb", action="store_true", help="give bsscli that option")
    parser.add_argument("--set", metavar="NAME=VALUE", help="and this one")
    given, recogniser, rows = parser.parse_args(), Recogniser(), []
    options = ["--dereverb"] * given.dereverb + ["--set", given.set] * bool(given.set)
    print_header(["meeting", "words", "against dry: first channel", "bsscli", "against heard: first channel", "bsscli"])
    for seed in given.seeds:
        scene = FAMILIES["meeting-4x4"].scene(given.corpus, seed, duration=given.seconds, overlap=0.65)
        alone = scene.sources, scene.references[:, 0], [scene.mixture[0]] * len(scene.sources)
        dry, heard, plain = (recogniser.transcripts(cut(named(tracks), scene.turns)) for tracks in alone)
        ours = recogniser.transcripts(separated(scene, given.true_turns, options))
        rows.append([sum(map(len, dry)), *(word_errors(true, way) for true in (dry, heard) for way in (plain, ours))])
        print_row([f"seed {seed}", *rows[-1]])
    words, *errors = np.sum(rows, axis=0)
    print_row(["all", words, *(f"{count} ({count / words:.0%})" for count in errors)])
    dry, heard = np.divide(errors[1::2], np.maximum(errors[::2], 1))
    print(f"\nbsscli has {dry:.2f} and {heard:.2f} of the first channel's errors; at most {MOST} is wanted.")
    return bool(max(dry, heard) <= MOST)


if __name__ == "__main__":
    sys.exit(not main())

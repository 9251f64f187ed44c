"""One recording from samples to separated blocks and a report. Memory does not grow with its length."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from bsscli.analysis.recording import analyse, mixing_of
from bsscli.dsp.signal import Signal
from bsscli.kernels.threads import serial_blas
from bsscli.pipeline.clips import Joiner, clips
from bsscli.pipeline.confidence import Judge
from bsscli.pipeline.microphones import Block, Microphones, check_request
from bsscli.pipeline.report import Outcome, outcome
from bsscli.pipeline.settings import Settings
from bsscli.pipeline.steps import post_filter, separate_clip
from bsscli.pipeline.tracks import Tracks
from bsscli.recipes.auto import choose, is_guided
from bsscli.repair.recording import repair

Progress = Callable[[str, float], None]  # what is being done, and the share of the whole that is done
_ANALYSED = 0.3  # about this share of the time has passed by then


def run(
    signal: Signal,
    settings: Settings,
    write: Callable[[Block], None],
    *,
    numbers: Sequence[int] | None = None,
    progress: Progress = lambda stage, share: None,
) -> Outcome:
    """Separate `signal` into `write`. `numbers` are the channels' numbers as the user knows them: 1, 2, ... if None."""
    started, analysing = time.perf_counter(), lambda share: progress("analysing", _ANALYSED * share)
    with serial_blas():
        progress("checking", 0)
        recording = repair(signal, numbers or range(1, signal.channels + 1), undistort=settings.undistort)
        check_request(settings, recording)
        recording = replace(recording, mixing=mixing_of(recording))
        guided = is_guided(settings.method, settings.domain, recording.mixing)
        analysis = analyse(recording, settings.bounds, settings.turns, guided, settings.method == "auto", analysing)
        choice = choose(analysis, settings.method, settings.domain, settings.options)
        joiner, mics, learned = Joiner(recording.rate), None, False
        judge = Judge(recording.rate, guided=choice.guided, instantaneous=choice.domain != "convolutive")
        for clip in clips(recording, analysis, choice):
            fit = separate_clip(clip, choice, settings.seed)
            if mics is None:  # the first clip settles what the analysis and the method left open
                choice, tracks = (
                    choice.settled_by(fit.notes, fit.model.mixing),
                    Tracks.chosen(analysis, choice, fit.model, recording.rate),
                )
                mics = Microphones.chosen(tracks.powers, recording, settings)
            images, ran = post_filter(clip, fit, choice, mics.asked(tracks.feeds(clip)), settings.dereverb)
            start, images = joiner.finished(clip, tracks.of(clip, joiner.ordered(clip, images), mics.wanted))
            learned |= ran
            del fit  # the next fit needs its memory
            if images.size:
                block = mics.block(images, start)
                judge.add(block.heard)
                write(block)
                progress("separating", 1 - (1 - _ANALYSED) * (1 - (start + images.shape[-1]) / recording.length))
    assert mics
    return outcome(
        settings,
        recording,
        analysis,
        replace(choice, learned=learned),
        tracks,
        mics,
        judge,
        time.perf_counter() - started,
    )

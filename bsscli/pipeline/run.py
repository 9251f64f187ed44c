"""One recording from samples to separated blocks and a report. Memory does not grow with its length."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from bsscli.analysis.recording import analyse
from bsscli.dsp.signal import Signal
from bsscli.kernels.threads import serial_blas
from bsscli.limits import MAX_SOURCES
from bsscli.pipeline.clips import Joiner, clips
from bsscli.pipeline.confidence import Judge
from bsscli.pipeline.microphones import Block, Microphones, check_request
from bsscli.pipeline.report import Outcome, outcome
from bsscli.pipeline.settings import Settings
from bsscli.pipeline.steps import post_filter, separate_clip
from bsscli.recipes.auto import choose
from bsscli.repair.recording import repair

Progress = Callable[[str, float], None]  # what is being done, and the share of the whole that is done
_ANALYSED = 0.1  # about this share of the time has passed by then


def run(
    signal: Signal,
    settings: Settings,
    write: Callable[[Block], None],
    *,
    numbers: Sequence[int] | None = None,
    progress: Progress = lambda stage, share: None,
) -> Outcome:
    """Separate `signal` into `write`. `numbers` are the channels' numbers as the user knows them: 1, 2, ... if None."""
    started = time.perf_counter()
    with serial_blas():
        progress("checking", 0)
        recording = repair(signal, numbers or range(1, signal.channels + 1), undistort=settings.undistort)
        check_request(settings, recording)
        analysis = analyse(recording, settings.count, lambda share: progress("analysing", _ANALYSED * share))
        analysis = replace(analysis, sources=sorted([analysis.sources, *(settings.bounds or (1, MAX_SOURCES))])[1])
        choice = choose(analysis, settings.method, settings.domain, settings.options)
        joiner, judge, mics = Joiner(recording.rate), Judge(recording.rate), None
        for clip in clips(recording, analysis):
            model = separate_clip(clip, choice, settings.seed)
            if mics is None:  # the first clip holds every source, and settles what the method left open
                choice, mics = choice.settled_by(model), Microphones.chosen(model, recording, settings)
            start, images = joiner.add(clip, post_filter(clip, model, choice, mics.wanted, settings.dereverb))
            del model  # the next fit needs its memory
            if images.size:
                block = mics.block(images, start)
                judge.add(block.mixture, block.heard)
                write(block)
                progress("separating", 1 - (1 - _ANALYSED) * (1 - (start + images.shape[-1]) / recording.length))
    assert mics
    return outcome(settings, recording, analysis, choice, mics, judge, time.perf_counter() - started)

"""What was repaired, as warnings and as facts for the report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from bsscli.arrays import Array
from bsscli.repair.clock import Clock
from bsscli.repair.echo import Path
from bsscli.repair.selection import Selection

_MIXED = "where only one channel goes on, the sound is left mixed"
_FILLED = "there the other channels stand in for it"
_NEARLY_MONO = "the channels differ so little that this may be mono through a lossy codec, which cannot be separated"


@dataclass(frozen=True)
class Account:
    numbers: Sequence[int]  # of all channels, as the user knows them
    rate: int
    broken: Array  # (channel,): samples that were not finite
    spikes: Array
    selection: Selection
    clocks: Sequence[Clock]  # of all channels
    paths: Sequence[Path]  # between kept channels
    missing: Array  # (kept channel,): samples in dropouts
    unfilled: Array  # (kept channel,): those of them that are not separated

    def warnings(self) -> list[str]:
        said = [f"channel {number} {what}" for c, number in enumerate(self.numbers) for what in self._of(c)]
        return said + [_NEARLY_MONO] * self.selection.nearly_mono

    def _of(self, channel: int) -> Iterator[str]:
        kept, facts = self.selection.kept, {key: some.get(channel) for key, some in self._by_channel.items()}
        first = f"channel {self.numbers[kept[0]]}"
        if count := self.broken[channel]:
            yield f"had {samples(count)} of NaN or infinity, now patched"
        if count := self.spikes[channel]:
            yield f"had {samples(count)} that spiked far above the rest, now patched"
        if what := facts["set_aside"]:
            yield f"{what}; it was set aside"
        if seconds := facts["offset_seconds"]:
            yield f"was {abs(seconds):.3f} s {'behind' if seconds > 0 else 'ahead of'} {first}; it was lined up"
        if ppm := facts["drift_ppm"]:
            yield f"had a clock drift of {ppm:+.1f} ppm against {first}, now corrected"
        if steps := facts["steps"]:
            yield _stepped(steps)
        for number, seconds in (facts["echo_seconds"] or {}).items():
            yield f"had an echo of channel {number}, {1000 * seconds:.0f} ms late, now removed"
        if seconds := facts["dropout_seconds"]:
            yield f"drops out for {seconds:.2f} s; {_MIXED if self.unfilled[kept.index(channel)] else _FILLED}"

    def facts(self) -> dict[str, Any]:
        named = {key: {str(self.numbers[c]): v for c, v in some.items()} for key, some in self._by_channel.items()}
        return named | {"patched_samples": int(self.broken.sum() + self.spikes.sum())}

    @cached_property
    def _by_channel(self) -> dict[str, dict[int, Any]]:
        kept, rate, echoes = self.selection.kept, self.rate, dict[int, dict[str, float]]()
        clocks = {c: clock for c, clock in enumerate(self.clocks) if self.selection.shares[c].any()}
        for path in self.paths:
            source = str(self.numbers[kept[path.source]])
            echoes.setdefault(kept[path.target], {}).setdefault(source, round(path.lag / rate, 3))
        return {
            "set_aside": dict(sorted(self.selection.aside.items())),
            "offset_seconds": {c: clock.lag / rate for c, clock in clocks.items() if clock.lag},
            "drift_ppm": {c: round(clock.drift * 1e6, 2) for c, clock in clocks.items() if clock.drift},
            "steps": {
                c: [{"seconds": round(at / rate, 2), "lost_samples": n} for at, n in clock.steps]
                for c, clock in clocks.items()
                if clock.steps
            },
            "echo_seconds": dict(sorted(echoes.items())),
            "dropout_seconds": {c: n / rate for c, n in zip(kept, self.missing.tolist(), strict=True) if n},
        }


def _stepped(steps: list[dict[str, Any]]) -> str:
    count, first = sum(abs(step["lost_samples"]) for step in steps), steps[0]["seconds"]
    verb = " or ".join(sorted({"lost" if step["lost_samples"] > 0 else "gained" for step in steps}))
    where = f"at {first:.1f} s" if len(steps) == 1 else f"in {len(steps)} places from {first:.1f} s on"
    return f"{verb} {samples(count)} {where}; it was put back in step"


def samples(count: int) -> str:
    return "1 sample" if count == 1 else f"{count} samples"

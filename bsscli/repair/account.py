"""What was repaired, as warnings and as facts for the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from bsscli.arrays import Array
from bsscli.repair.clock import Clock
from bsscli.repair.echo import Path
from bsscli.repair.selection import Selection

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

    def warnings(self) -> list[str]:
        facts, first = self._by_channel(), f"channel {self.numbers[self.selection.kept[0]]}"
        said = [
            *((c, f"had {samples(n)} of NaN or infinity, now patched") for c, n in enumerate(self.broken) if n),
            *(
                (c, f"had {samples(n)} that spiked far above the rest, now patched")
                for c, n in enumerate(self.spikes)
                if n
            ),
            *((c, f"{what}; it was set aside") for c, what in facts["set_aside"].items()),
            *(
                (c, f"was {abs(s):.3f} s {'behind' if s > 0 else 'ahead of'} {first}; it was lined up")
                for c, s in facts["offset_seconds"].items()
            ),
            *(
                (c, f"had a clock drift of {n:+.1f} ppm against {first}, now corrected")
                for c, n in facts["drift_ppm"].items()
            ),
            *((c, _stepped(steps)) for c, steps in facts["steps"].items()),
            *(
                (c, f"had an echo of channel {number}, {1000 * s:.0f} ms late, now removed")
                for c, echoes in facts["echo_seconds"].items()
                for number, s in echoes.items()
            ),
            *(
                (c, f"drops out for {s:.2f} s; there the sound is left mixed")
                for c, s in facts["dropout_seconds"].items()
            ),
        ]
        return [f"channel {self.numbers[c]} {what}" for c, what in said] + [_NEARLY_MONO] * self.selection.nearly_mono

    def facts(self) -> dict[str, Any]:
        named = {key: {str(self.numbers[c]): v for c, v in some.items()} for key, some in self._by_channel().items()}
        return named | {"patched_samples": int(self.broken.sum() + self.spikes.sum())}

    def _by_channel(self) -> dict[str, dict[int, Any]]:
        kept, rate, echoes = self.selection.kept, self.rate, dict[int, dict[str, float]]()
        clocks = {c: clock for c, clock in enumerate(self.clocks) if self.selection.shares[c].any()}
        for path in self.paths:
            echoes.setdefault(kept[path.target], {}).setdefault(
                str(self.numbers[kept[path.source]]), round(path.lag / rate, 3)
            )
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

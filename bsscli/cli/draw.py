"""bsscli draw"""

from pathlib import Path
from typing import Any

import click

from bsscli.cli import console
from bsscli.cli.parameters import PATH, assignments
from bsscli.cli.progress import Bars
from bsscli.errors import InputError
from bsscli.simulate.kinds import KINDS

_MOST = 100_000  # scenes in one set
_WORDS = {"none": None, "true": True, "false": False}


@click.command(
    "draw",
    short_help="Draw a data set of random scenes from a folder of clips.",
    epilog="\b\nExample:\n  bsscli draw talkers -o set --kind meeting --kind cafe -n 1000 --set t60=0.2,0.6",
)
@click.argument("clips", type=PATH)
@click.option("-o", "--output", required=True, type=PATH, metavar="DIR", help="The folder to write the scenes in.")
@click.option(
    "--kind",
    "kinds",
    multiple=True,
    default=["meeting"],
    metavar="NAME",
    help=f"{', '.join(KINDS)}; repeat to take them in turn.  [default: meeting]",
)
@click.option("-n", "--count", type=click.IntRange(1, _MOST), default=10, show_default=True, help="How many scenes.")
@click.option("--duration", type=float, metavar="S", help="Of each scene.  [default: 10]")
@click.option("--rate", type=int, metavar="HZ", help="Resample to this.  [default: 16000]")
@click.option(
    "--set",
    "fixed",
    multiple=True,
    callback=assignments,
    metavar="NAME=VALUE",
    help="Fix a setting, such as channels=4; or give its range, snr=5,20; or leave it out, sway=none.",
)
@click.option("--seed", type=int, default=0, metavar="N", help="Seed of the whole set.  [default: 0]")
@click.option("-j", "--jobs", type=click.IntRange(1), metavar="N", help="Worker processes.  [default: all cores]")
@click.option("--overwrite", is_flag=True, help="Replace earlier scenes in DIR.")
@console.quiet_option
def command(
    clips: Path,
    output: Path,
    kinds: tuple[str, ...],
    count: int,
    fixed: dict[str, str],
    seed: int,
    jobs: int | None,
    overwrite: bool,
    **common: Any,
) -> None:
    """Draw scenes from the clean clips in CLIPS, where each file or subfolder is one talker or instrument."""
    from bsscli.batch.scenes import SceneSet
    from bsscli.simulate.clips import Clips

    settings = {name: _value(name, text) for name, text in fixed.items()}
    settings |= {name: value for name, value in common.items() if value is not None}
    scenes, failed = SceneSet(Clips.of(clips), output, kinds, count, seed, settings, overwrite), 0
    with Bars() as bars:
        for done, error in enumerate(scenes.write(jobs), 1):
            bars.show("scenes", f"{done} of {count} scenes", done / count)
            if error:
                failed += 1
                console.error(error)
    if failed:
        raise InputError(f"{failed} of {count} scenes could not be made")
    console.say(f"{output}: {count} scene{'s' * (count > 1)}, from the clips of {len(scenes.clips)} talkers")


def _value(name: str, text: str) -> Any:
    from bsscli.simulate.files import PATHS

    if name in PATHS and name != "sources" and text != "none":  # `sources` is their number here
        return [Path(part) for part in text.split(",")]
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    return text.split(",") if "," in text else text

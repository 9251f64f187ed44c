"""What `mix` and `room` share: their common options, and the way from files to a scene's folder."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bsscli.cli import console
from bsscli.cli.parameters import PATH
from bsscli.errors import UsageError

if TYPE_CHECKING:
    from bsscli.results.scenes import Extra
    from bsscli.simulate.scene import Scene

FLAG: dict[str, Any] = {"is_flag": True, "default": None}  # not given is not the same as false

# An option on the command line also sets aside the entries of --scene that would contradict it.
_ROOM = ["size", "t60", "mics", "at"]
_LIFE = ["furnished", "sway", "walks", "reseats", "handheld", "shadow", "noise_at"]
_REPLACES = {
    "channels": ["matrix"],
    "pan": ["matrix"],
    "nonlinearity": ["amount"],
    "array": ["mics"],
    "preset": _ROOM,
    "responses": _ROOM + _LIFE,
    "noise": ["steady"],
    "steady": ["noise"],
}


def commas(text: str) -> list[str]:
    return text.split(",")


def common_options(command: Callable[..., None]) -> Callable[..., None]:
    """Put this below a command's own options. None stands for an option that was not given."""
    options = (
        click.argument("sources", nargs=-1, type=PATH, metavar="SOURCE..."),
        click.option("-o", "--output", required=True, type=PATH, metavar="DIR", help="The folder to write."),
        click.option("--snr", type=float, metavar="DB", help="Add noise this far below the mixture."),
        click.option("--levels", type=commas, metavar="DB[,DB...]", help="Set the sources' RMS, in dBFS."),
        click.option("--duration", type=float, metavar="S", help="Cut or pad to this.  [default: the longest source]"),
        click.option("--excerpts", **FLAG, help="Take a seeded part of each source, and repeat a short one."),
        click.option("--margin", type=float, metavar="S", help="Keep this much quiet at each end."),
        click.option("--rate", type=int, metavar="HZ", help="Resample to this.  [default: the highest source's]"),
        click.option("--seed", type=int, metavar="N", help="Seed of all that is random.  [default: 0]"),
        click.option("--scene", type=PATH, help="Start from this scene.json; other options change it."),
        click.option("--overwrite", is_flag=True, help="Replace an earlier scene in DIR."),
        click.option("--json", "as_json", is_flag=True, help="Print scene.json."),
        console.quiet_option,
    )
    for option in reversed(options):
        command = option(command)
    return command


def build(
    make: Callable[..., "Scene"],
    extra: "Extra | None" = None,
    *,
    output: Path,
    scene: Path | None,
    overwrite: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Make and write the scene that the options and --scene describe."""
    from bsscli.results.scenes import write_scene
    from bsscli.simulate import files

    given = {name: value for name, value in options.items() if value not in (None, ())}
    stored = files.read_settings(scene, make.__name__, options) if scene else {}
    replaced = {other for name in given if given[name] != stored.get(name) for other in _REPLACES.get(name, [])}
    settings = {name: value for name, value in stored.items() if name not in replaced} | given
    if not settings.get("sources"):
        raise UsageError("name at least one SOURCE file, or a --scene that has some")
    made, description = write_scene(make, settings, output, overwrite, extra)
    if as_json:
        console.print_json(description)
    else:
        console.say(f"{output / 'mixture.wav'}: {_summary(made)}")


def _summary(scene: "Scene") -> str:
    (channels, length), measured = scene.mixture.shape, scene.description["measured"]
    sources = len(scene.sources)
    parts = [f"{sources} source{'s' * (sources > 1)} in {channels} channel{'s' * (channels > 1)}"]
    parts.append(f"{length / scene.rate:.1f} s at {scene.rate} Hz")
    if "t30" in measured and scene.description.get("t60") != 0:
        parts.append(f"measured decay {sum(measured['t30']) / sources:.2f} s")
    if measured["gain"] < 1:
        parts.append(f"scaled by {measured['gain']:.3g} so as not to clip")
    return ", ".join(parts)

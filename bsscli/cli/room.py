"""bsscli room"""

from typing import TYPE_CHECKING, Any

import click

from bsscli.cli.parameters import PATH
from bsscli.cli.scenes import FLAG, build, commas, common_options

if TYPE_CHECKING:
    from bsscli.results.scenes import Extra

_POINT: dict[str, Any] = {"type": commas, "metavar": "X,Y,Z"}
_MOVE: dict[str, Any] = {"type": commas, "multiple": True}


@click.command(
    "room",
    short_help="Record clean sources in a simulated room.",
    epilog="\b\nExample:\n  bsscli room anna.wav ben.wav -o office --size 6,5,3 --t60 0.4 --array circular:4 --plan",
)
@click.option("--size", **_POINT, help="The room's size in metres.  [default: 6,5,3]")
@click.option("--t60", type=float, metavar="S", help="Seconds to decay by 60 dB; 0 for no echoes.  [default: 0.3]")
@click.option("--mic", "mics", multiple=True, **_POINT, help="A microphone's position; repeat for each.")
@click.option(
    "--array",
    metavar="SHAPE:N[:M]",
    help="linear:N[:SPACING] or circular:N[:RADIUS], in metres (0.05).  [default: circular, one for each source]",
)
@click.option("--centre", **_POINT, help="The array's position.  [default: near the middle]")
@click.option("--at", multiple=True, **_POINT, help="A source's position; repeat for each.  [default: seeded]")
@click.option("--preset", metavar="NAME", help="fu2015: the room of Fu et al.'s Table VI, for up to 5 sources.")
@click.option(
    "--rir", "responses", multiple=True, type=PATH, help="Measured responses instead; a file for each source."
)
@click.option("--furnished", **FLAG, help="Walls scatter and dull the sound, and sources face a way.")
@click.option("--turns", **FLAG, help="Cut the sources into a conversation.")
@click.option("--shares", type=commas, metavar="N,N...", help="How much each source says.  [default: the same]")
@click.option("--overlap", type=float, metavar="P", help="The share of turns that interrupt.  [default: 0.3]")
@click.option("--sway", type=commas, metavar="M[,M...]", help="Sources drift up to this many metres from their places.")
@click.option("--walk", "walks", **_MOVE, metavar="K,X,Y,Z[,START,END]", help="Source K walks to this place.")
@click.option("--reseat", "reseats", **_MOVE, metavar="K,X,Y,Z[,TIME]", help="Source K changes to this seat.")
@click.option("--handheld", type=float, metavar="M", help="The array drifts up to this many metres, and turns.")
@click.option("--noise", multiple=True, type=PATH, help="Make the noise of --snr of this; speech gives babble.")
@click.option("--steady", type=float, metavar="DB", help="Or make it steady, with this slope an octave: -3 is pink.")
@click.option("--noise-at", **_POINT, help="The position of either.  [default: all round]")
@click.option("--hiss", type=float, metavar="DB", help="Add each microphone's own noise this far below the mixture.")
@click.option("--mismatch", type=float, metavar="DB", help="Microphones differ in gain by up to ± this, and in tone.")
@click.option("--shadow", type=float, metavar="DB", help="They hear treble from behind the array this much lower.")
@click.option("--plan", is_flag=True, help="Also draw the floor plan, plan.png.")
@common_options
def command(plan: bool, **options: Any) -> None:
    """Record clean sources in a room, and write the mixture, its references, responses and turns, and scene.json."""
    from bsscli.simulate.rooms import room

    build(room, _planner() if plan else None, **options)


def _planner() -> "Extra":
    try:
        from bsscli.simulate.plan import draw
    except ImportError:
        from bsscli.extras import missing_extra

        raise missing_extra("plot", "--plan") from None
    return draw

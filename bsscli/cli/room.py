"""bsscli room"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from bsscli.cli.parameters import PATH
from bsscli.cli.scenes import build, commas, common_options

_POINT: dict[str, Any] = {"type": commas, "metavar": "X,Y,Z"}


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
@click.option("--plan", is_flag=True, help="Also draw the floor plan, plan.png.")
@common_options
def command(plan: bool, **options: Any) -> None:
    """Record clean sources in a room, and write the mixture, its references, the responses and scene.json."""
    from bsscli.simulate.rooms import room

    build(room, _planner() if plan else None, **options)


def _planner() -> Callable[[dict[str, Any], Path], None]:
    try:
        from bsscli.simulate.plan import draw
    except ImportError:
        from bsscli.extras import missing_extra

        raise missing_extra("plot", "--plan") from None
    return draw

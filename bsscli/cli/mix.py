"""bsscli mix"""

from typing import Any

import click

from bsscli.cli.scenes import build, commas, common_options


def _rows(text: str) -> list[list[str]]:
    return [commas(row) for row in text.split(";")]


@click.command(
    "mix",
    short_help="Make an instantaneous test mixture.",
    epilog="\b\nExample:\n  bsscli mix anna.wav ben.wav cleo.wav -o panned --pan -0.7,0,0.7 --snr 40",
)
@click.option("--channels", type=int, metavar="N", help="A random matrix with N rows.  [default: one for each source]")
@click.option("--matrix", type=_rows, metavar="'A,B;C,D'", help="This matrix, with a row for each channel.")
@click.option("--pan", type=commas, metavar="P,P...", help="Stereo, each source from -1 (left) to 1 (right).")
@click.option("--nonlinearity", metavar="exp|tanh|clip", help="Distort the sources (exp) or the mixture.")
@click.option("--amount", type=float, help="The peak inside exp (1) or tanh (4), or the share to clip (0.1).")
@click.option("--reverb", type=float, metavar="DB", help="Add a studio's reverb at this level, such as -15.")
@click.option("--t60", type=float, metavar="S", help="Seconds in which the reverb decays by 60 dB.  [default: 1]")
@common_options
def command(**options: Any) -> None:
    """Mix clean sources by gains, and write the mixture, its references and scene.json."""
    from bsscli.simulate.mixing import mix

    build(mix, **options)

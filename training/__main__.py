"""Train the package's networks: python -m training --corpus DIR [analysis | post-filter | confidence]

Each part learns from the package as it stands, so they are trained in that order.
It needs `pip install -e ".[train]"`, and names any Debian package that is missing. Everything is seeded. Scenes are
kept under --work, so a run that was stopped goes on; empty that folder after a change to the product.
"""

import argparse
from pathlib import Path

from bsscli.errors import BsscliError
from bsscli.weights import HOME
from training import confidence, grouping, post_filter
from training.material import gather

_PARTS = {"analysis": grouping, "post-filter": post_filter, "confidence": confidence}


def main() -> None:
    parser = argparse.ArgumentParser("training", None, __doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", nargs="?", choices=list(_PARTS), default="post-filter")
    parser.add_argument("--corpus", type=Path, required=True, metavar="DIR", help="a file or subfolder for each talker")
    parser.add_argument("--work", type=Path, default=Path("build/training"), metavar="DIR", help="for clips and scenes")
    parser.add_argument("--out", type=Path, default=HOME, metavar="DIR", help="where the weights go")
    parser.add_argument("--share", type=float, default=1.0, help="of the usual scenes and steps, for a trial")
    given = parser.parse_args()
    try:
        given.out.mkdir(parents=True, exist_ok=True)
        _PARTS[given.part].train(gather(given.corpus, given.work), given.work, given.out, given.share)
    except (BsscliError, OSError) as error:
        parser.exit(1, f"error: {error}\n")


if __name__ == "__main__":
    main()

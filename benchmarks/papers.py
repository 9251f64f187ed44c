"""Rerun the experiments of both papers, and print each result beside the printed one.

    python -m benchmarks.papers --corpus DIR [--paper 1|2] [--trials N] [--out DIR]

DIR holds clean clips in speech/ and music/, ten or more of each. Plots go to the output folder.
They need the plot extra.
"""

from pathlib import Path

from benchmarks import paper1, paper2
from benchmarks.corpus import LackingError, parser_with_corpus
from bsscli.kernels.threads import serial_blas

PAPERS = {1: (paper1.run, 100), 2: (paper2.run, 10)}  # each with its usual number of trials


def main() -> None:
    parser = parser_with_corpus(__doc__)
    parser.add_argument("--paper", type=int, choices=PAPERS, help="only this one")
    parser.add_argument("--trials", type=int, help="for each setting; slow experiments take a share of them")
    parser.add_argument("--out", type=Path, default=Path("experiments"), metavar="DIR")
    arguments = parser.parse_args()
    if arguments.trials is not None and arguments.trials < 1:
        parser.error("--trials must be 1 or more")
    arguments.out.mkdir(parents=True, exist_ok=True)
    try:
        with serial_blas():
            for number, (run, trials) in PAPERS.items():
                if arguments.paper in (None, number):
                    run(arguments.corpus, arguments.out, arguments.trials or trials)
    except LackingError as error:
        raise SystemExit(str(error)) from None


if __name__ == "__main__":
    main()

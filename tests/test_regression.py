"""The default's scores on sample_audio/mixtures, through the command line, held by the baseline gate.

After a change that is meant to alter them:  WRITE_BASELINE=1 .venv/bin/pytest tests/test_regression.py
"""

import json
import os
from pathlib import Path

import soundfile

from tests.shared import SAMPLES

MIXTURES = SAMPLES / "mixtures"
BASELINE = Path(__file__).with_name("baseline.json")
# Another processor rounds differently, and iterations carry that on. SIR and SAR rest on the smallest errors.
GATE = ["--baseline", BASELINE, "--tolerance", 3, "--tolerance", "sdr=1.5", "--tolerance", "si_sdr=1.5"]


def test_the_default_holds_its_scores_and_a_worsened_result_does_not(cli):
    cli("separate", MIXTURES, "-o", "out")
    if os.environ.get("WRITE_BASELINE"):
        cli("evaluate", MIXTURES, "out", "--write-baseline", BASELINE)
    cli("evaluate", MIXTURES, "out", *GATE, "--tolerance", "mixing_error=10")

    paths = [f"out/two-talkers/mixture/source_{k}.wav" for k in (1, 2)]
    (first, rate), (second, _) = map(soundfile.read, paths)
    soundfile.write(paths[0], first + 0.3 * second, rate)
    misses = json.loads(cli("evaluate", MIXTURES, "out", *GATE, "--json", status=3).stdout)["misses"]
    assert any(miss["recording"] == "two-talkers" and miss["measure"] == "sdr" for miss in misses)

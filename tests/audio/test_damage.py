"""Files of every format, damaged, cut and joined, give the right length or a message that names the cause."""

import re
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bsscli.errors import InputError
from tests.audio.media import FORMATS, HIGH, heard, saved
from tests.shared import error_db

CAUSE = re.compile("damaged|cut short|never finalised|missing|empty|not audio|codec is unknown|limits|no sound")
SLACK = HIGH // 10  # samples within which an end is not known: codecs pad it, and containers round it
HEADERLESS = "mp3-piped", "mp2", "adts", "ac3", "ts", "mpg"
ENDLESS = *HEADERLESS, "webm-piped"  # nothing in them tells a cut from an end
seeds = given(rng=st.integers(0, 2**32).map(np.random.default_rng))
quick = settings(derandomize=True, max_examples=8, deadline=None, database=None)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("damage")

    def run(data):
        try:
            x, _, message = heard(folder, data)
        except InputError as error:
            return None, str(error)
        return x, message

    run.whole = cache(lambda name: run(saved(name))[0])
    return run


def overwritten(data, rng, at, most):
    size = int(most ** rng.uniform())
    return (data[:at] + (rng.bytes(size) if rng.integers(2) else bytes(size)) + data[at + size :])[: len(data)]


@pytest.mark.parametrize("name", FORMATS)
@quick
@seeds
def test_what_follows_a_hole_is_at_its_own_time(read, name, rng):
    data, x = saved(name), read.whole(name)
    y, message = read(overwritten(data, rng, int(rng.uniform(0.2, 0.5) * len(data)), len(data) / 20))
    if name == "wavpack" and "cut short" in message:  # FFmpeg does not find its next block
        return
    if name in ("adts", "mpg"):  # frames have no stamps of their own, so a hole's length is known only roughly
        assert abs(y.shape[1] - x.shape[1]) < SLACK * bool(message) + 1
    else:
        lags = range(-48, 49, 12) if name in ("mp4-opus", "webm", "webm-piped") else [0]  # Opus decodes garbage too
        late = slice(round(3.7 * HIGH), round(3.9 * HIGH))
        assert y.shape[1] - x.shape[1] in lags
        assert min(error_db(np.roll(y, lag, axis=1)[:, late], x[:, late]) for lag in lags) < -10
    for first, last in re.findall(r"([\d.]+) to ([\d.]+) s", message):
        assert not y[:, round((float(first) + 0.006) * HIGH) : round((float(last) - 0.006) * HIGH)].any()


@pytest.mark.parametrize("name", FORMATS)
@quick
@seeds
def test_damage_anywhere(read, name, rng):
    data, x = saved(name), read.whole(name)
    near = int(4096 ** rng.uniform())
    at = rng.choice([40 + near, len(data) - near, rng.integers(40, len(data))])  # not the rate or the channels of PCM
    y, message = read(overwritten(data, rng, at, len(data) / 20))
    assert CAUSE.search(message) or abs(y.shape[1] - x.shape[1]) < SLACK * (1 + (name in ENDLESS))
    assert y is None or (y.shape[1] < 10 * x.shape[1] and np.isfinite(y).all())


@pytest.mark.parametrize("name", FORMATS)
@quick
@seeds
def test_cut(read, name, rng):
    data, x, share = saved(name), read.whole(name), rng.uniform()
    y, message = read(data[: int(share * len(data))])
    assert CAUSE.search(message) or name in ENDLESS or x.shape[1] - y.shape[1] < SLACK
    if y is not None:
        assert share - 0.4 < y.shape[1] / x.shape[1] <= 1
        np.testing.assert_allclose(y[:, :-SLACK], x[:, : max(y.shape[1] - SLACK, 0)], atol=1e-6)


@pytest.mark.parametrize("name", FORMATS)
def test_joined_to_itself(read, name):
    x, (y, message) = read.whole(name), read(3 * saved(name))
    assert y.shape[1] == 3 * x.shape[1] and error_db(y, np.tile(x, 3)) < (-15 if name in HEADERLESS else -200)
    assert bool(message) == (name == "wav-piped")


@settings(quick, max_examples=60)
@given(names=st.lists(st.sampled_from(sorted({*FORMATS} - {*HEADERLESS, "flv"})), min_size=2, max_size=3))
def test_joined_to_others(read, names):
    y, _ = read(b"".join(map(saved, names)))
    np.testing.assert_array_equal(y, np.hstack([read.whole(name) for name in names]))


@pytest.mark.parametrize("name", [name for name in FORMATS if name not in HEADERLESS])
@settings(quick, max_examples=3)
@seeds
def test_cut_and_then_joined(read, name, rng):
    data, x = saved(name), read.whole(name)
    y, message = read(data[: int(rng.uniform(0.1, 0.9) * len(data))] + data)
    np.testing.assert_array_equal(y[:, -x.shape[1] :], x)
    assert y.shape[1] < 2 * x.shape[1] and (CAUSE.search(message) or name in ENDLESS)

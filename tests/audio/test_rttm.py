"""RTTM as other programs read and write it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyannote.core import Annotation, Segment
from pyannote.database.util import load_rttm

from bsscli import InputError
from bsscli.audio import rttm
from bsscli.audio.rttm import Turn, as_rttm, read_turns

TURNS = [Turn("zoë", 0.5, 2.75), Turn("bert", 2.0, 3.0), Turn("zoë", 2.5, 12.0)]
CLEAN = as_rttm(TURNS, "take 1")
LINES = CLEAN.splitlines(keepends=True)


@pytest.fixture
def read(tmp_path):
    def run(content, *names):
        (tmp_path / "t.rttm").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_turns(tmp_path / "t.rttm", names)

    return run


def test_pyannote_reads_ours(tmp_path):
    (tmp_path / "t.rttm").write_text(as_rttm([*TURNS, Turn("a guest", 20, 21)], "take 1"), "utf-8")
    found = load_rttm(tmp_path / "t.rttm")["take_1"].itertracks(yield_label=True)
    assert [(name, *span) for span, _, name in found] == [*TURNS, ("a_guest", 20, 21)]


def test_we_read_pyannotes(read):
    annotation = Annotation("take")
    for name, start, end in TURNS:
        annotation[Segment(start, end)] = name
    assert read(annotation.to_rttm()) == TURNS


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode("utf-16"),
        "".join("\ufeff" + line for line in LINES[::-1]).rstrip(),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", "  \xa0").replace("SPEAKER", " speaker"),
        CLEAN.replace(" <NA>\n", "\n"),
        CLEAN.replace(" <NA> <NA>\n", "\n"),
        CLEAN.replace(" <NA> <NA>\n", " 0.87 <NA>\n").replace("0.500", "5e-1"),
        ";; a comment\n\n# another\nSPKR-INFO take_1 1 <NA> <NA> <NA> unknown bert <NA> <NA>\n" + CLEAN,
        CLEAN + "LEXEME take_1 1 0.5 0.2 hello lex bert <NA> <NA>\n" + as_rttm([Turn("nobody", 4, 4)], "take 1"),
        as_rttm([Turn("carl", 0, 9)], "take 2") + CLEAN,
    ],
)
def test_a_file_as_people_save_it(read, content):
    assert read(content, "other", "take 1") == TURNS


def test_tabs_let_a_name_hold_a_space(read):
    assert read(LINES[1].replace(" ", "\t").replace("bert", "Bert B")) == [Turn("Bert B", 2, 3)]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (CLEAN.replace("bert", "Bert B"), "line 2 has too many words"),
        (CLEAN.replace("bert <NA>", "Speaker 2"), "line 2 has too many words"),
        (CLEAN.replace("take_1", "take 1"), "line 1 has too many words"),
        (CLEAN.replace("0.500", "0,500"), "line 1 has '0,500' as its start"),
        (CLEAN.replace("1.000", "-1"), "line 2 has '-1' as its duration"),
        (CLEAN.replace("1.000", "nan"), "'nan'"),
        (CLEAN.replace("1.000", "1e999"), "'1e999'"),
        (CLEAN.replace("bert", "<NA>"), "line 2 names no speaker"),
        (CLEAN[:-25], "line 3 is not RTTM"),
        ("0.5\t2.75\tanna\n", "line 1 is not RTTM"),
        (CLEAN.encode("cp1252"), "UTF-8"),
        (CLEAN + as_rttm(TURNS, "b"), "2 recordings, such as take_1, b, and none is named c"),
        (as_rttm([Turn(str(k), 0, 1) for k in range(300)], "c"), "at most 256 speakers"),
        (CLEAN * 200, "at most .* MiB"),
    ],
    ids=lambda value: value[:24] if len(value) < 60 else "",
)
def test_what_is_unclear_is_refused_with_its_cause(read, monkeypatch, content, said):
    monkeypatch.setattr(rttm, "MAX_BYTES", 20_000)
    with pytest.raises(InputError, match=f"t.rttm: .*{said}"):
        read(content, "c")


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.integers(0, len(CLEAN)), st.integers(0, 9), st.binary(max_size=6))
def test_damage_gives_turns_or_a_message(tmp_path_factory, at, cut, junk):
    path = tmp_path_factory.getbasetemp() / "damaged.rttm"
    path.write_bytes(CLEAN.encode()[:at] + junk + CLEAN.encode()[at + cut :])
    try:
        assert all(0 <= start < end for _, start, end in read_turns(path))
    except InputError as error:
        assert str(error).startswith(str(path))

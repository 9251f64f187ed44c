"""The time of day at which a WAV file begins."""

import re
import struct

from bsscli.audio.chunks import Layout

TIME_REFERENCE_AT = 338  # in the bext chunk (EBU Tech 3285)


def time_reference(layout: Layout, rate: int) -> int | None:
    """Samples since midnight, from the bext chunk or, where that is missing or left at zero, from iXML."""
    field = layout.chunks.get(b"bext", b"")[TIME_REFERENCE_AT : TIME_REFERENCE_AT + 8]
    stamp: int | None = struct.unpack(layout.dialect.size[0] + "Q", field)[0] if len(field) == 8 else None
    found = re.findall(rb"<((?:TIMESTAMP|BWF)_\w{,32})>\s*(\d{1,20})\s*<", layout.chunks.get(b"iXML", b""))
    said = {name.decode(): int(value) for name, value in found}
    for low, high, counted_at in (
        ("TIMESTAMP_SAMPLES_SINCE_MIDNIGHT_LO", "TIMESTAMP_SAMPLES_SINCE_MIDNIGHT_HI", "TIMESTAMP_SAMPLE_RATE"),
        ("BWF_TIME_REFERENCE_LOW", "BWF_TIME_REFERENCE_HIGH", ""),
    ):
        if not stamp and low in said:
            stamp = round(((said.get(high, 0) << 32) + said[low]) * rate / (said.get(counted_at) or rate))
    return stamp

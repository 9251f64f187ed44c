"""What to tell a user who lacks an optional dependency."""

import json
import shlex
from importlib import metadata
from urllib.parse import urlsplit
from urllib.request import url2pathname

from bsscli.errors import BsscliError


def missing_extra(extra: str, purpose: str) -> BsscliError:
    """The project is not on PyPI, so the command names the clone that it was installed from, where pip recorded one."""
    origin = next((found.read_text("direct_url.json") for found in metadata.distributions(name="bsscli")), None)
    record = json.loads(origin or "{}")
    if "dir_info" in record:
        clone = url2pathname(urlsplit(record["url"]).path)
        command = f"run: pip install {'-e ' * record['dir_info'].get('editable', 0)}{shlex.quote(f'{clone}[{extra}]')}"
    else:
        command = f"in a clone of bsscli, run: pip install '.[{extra}]'"
    return BsscliError(f"{purpose} needs the {extra} extra; {command}")

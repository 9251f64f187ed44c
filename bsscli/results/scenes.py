"""Writing a scene's folder."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bsscli import __version__
from bsscli.results.folder import staged, write_json
from bsscli.simulate import files
from bsscli.simulate.scene import Scene

Extra = Callable[[dict[str, Any], Path], None]  # adds to the folder, given its scene.json


def write_scene(
    make: Callable[..., Scene], settings: dict[str, Any], output: Path, overwrite: bool, extra: Extra | None = None
) -> tuple[Scene, dict[str, Any]]:
    """Call `make` with the settings and their opened files, and write its scene. Gives that and its scene.json."""
    paths = {key: list(settings[key]) for key in files.PATHS if settings.get(key)}
    inputs = [path for group in paths.values() for path in group]
    notes: list[str] = []
    with (
        files.opened(settings) as ready,
        staged(output, files.RECORD, overwrite=overwrite, inputs=inputs, notes=notes) as folder,
    ):
        made = make(**{"rate": max(source.rate for source in ready["sources"])} | ready)
        files.write_truth(made, folder)
        description = files.describe(made, paths, output, __version__)
        write_json(folder / files.RECORD, description)
        if extra:
            extra(description, folder)
    for note in notes:
        logging.getLogger("bsscli").warning("%s: %s", output, note)
    return made, description

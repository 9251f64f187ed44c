"""The command line. Each command is `command` in a file of its name, and imports what is heavy only when it runs."""

from importlib import import_module

import click

from bsscli import __version__
from bsscli.cli import console
from bsscli.errors import BsscliError, suggestion
from bsscli.results import interrupts

COMMANDS = ["separate", "evaluate", "mix", "room", "draw", "methods"]


class _Program(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS:
            command: click.Command = import_module(f"bsscli.cli.{cmd_name}").command
            return command
        if not ctx.resilient_parsing:
            hint = f"to separate it, run: bsscli separate {cmd_name}" if "." in cmd_name else None
            ctx.fail(f"there is no command {cmd_name!r}; {hint or suggestion(cmd_name, COMMANDS)}")
        return None

    def invoke(self, ctx: click.Context) -> None:
        """The one place where a failure becomes a short message and an exit status."""
        try:
            with console.session(), interrupts.raised():
                super().invoke(ctx)
        except click.UsageError as error:
            console.error(f"{error.format_message()} (see '{(error.ctx or ctx).command_path} --help')")
            ctx.exit(error.exit_code)
        except BsscliError as error:
            console.error(str(error))
            ctx.exit(error.exit_status)
        except MemoryError:
            console.error("there is not enough memory for this")
            ctx.exit(1)
        except BrokenPipeError:
            raise  # the reader has seen enough, and click leaves in silence
        except OSError as error:
            console.error(f"{error.filename}: {error.strerror}" if error.filename else str(error))
            ctx.exit(1)
        except interrupts.Interrupted as stop:
            console.error("interrupted; finished results are kept, and unfinished ones removed")
            ctx.exit(128 + stop.signal)


@click.group(
    cls=_Program,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="\b\nExample:\n  bsscli separate take.wav    writes separated/take/source_1.wav, source_2.wav, ...",
)
@click.version_option(__version__, "-V", "--version", message="bsscli %(version)s")
def main() -> None:
    """Blind source separation: a recording of two or more channels in, one WAV file per source out."""

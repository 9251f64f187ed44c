"""`bsscli methods`."""

from dataclasses import fields
from typing import Any

import click

from bsscli.cli import console, parameters
from bsscli.methods import registry
from bsscli.recipes import catalogue

_EXAMPLES = """\b
Examples:
  bsscli methods
  bsscli methods auxiva
"""


@click.command("methods", epilog=_EXAMPLES, short_help="List the methods, or one method's options.")
@click.argument("name", required=False, shell_complete=parameters.completing(catalogue.METHODS))
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@console.quiet_option
def command(name: str | None, as_json: bool) -> None:
    """List each method's purpose, domains, limit, options and source.

    With NAME, give that method alone, and the default and meaning of each option for `separate --set`.
    """
    described = [_describe(method) for method in ([catalogue.find(name)] if name else catalogue.METHODS.values())]
    if as_json:
        console.print_json(described[0] if name else described)
        return
    for method in described:
        console.say(f"{method['name']}: {method['purpose']}")
        console.say(f"  domains  {', '.join(method['domains'])}")
        console.say(f"  limit    {method['limit']}")
        console.say(f"  source   {method['source']}")
        if not name:
            console.say(f"  options  {', '.join(option['name'] for option in method['options'])}")
        console.say()
    if name:
        console.table(["option", "default", "values", "meaning"], map(_row, described[0]["options"]))
    else:
        console.say("For the meaning of a method's options, run: bsscli methods NAME")


def _describe(method: registry.Method) -> dict[str, Any]:
    options = [
        {"name": entry.name, "default": entry.default, "values": _values(**entry.metadata)}
        | {"meaning": entry.metadata["meaning"]}
        for entry in fields(method.module.Options)
    ]
    facts = {"name": method.name, "purpose": method.purpose, "domains": method.domains, "limit": method.limit.text}
    return facts | {"source": method.source, "options": options}


def _values(kind: type, low: float, high: float, choices: tuple[str, ...], **_: object) -> str:
    if kind in (str, bool):
        return ", ".join(choices or ("true", "false"))
    return f"{low:g} to {high:g}" if high < float("inf") else f"{low:g} or more"


def _row(option: dict[str, Any]) -> list[str]:
    default = "automatic" if option["default"] is None else str(option["default"]).lower()
    return [option["name"], default, option["values"], option["meaning"]]

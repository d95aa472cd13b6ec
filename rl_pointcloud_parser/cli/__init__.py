"""The `rlpp` command. Each module here holds the subcommand of its own name.

Subcommands import their work inside the function, so that `--help` answers at once.
"""

import logging
import sys
from importlib import import_module
from pkgutil import iter_modules

import typer

from ..errors import cause_of
from ..guard import guarding
from ..runtime import exit_on_termination
from ._flags import FlagFormatter, with_flags

app = typer.Typer(
    help="Label, map and match point clouds.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for _module in iter_modules(__path__):
    if not _module.name.startswith("_"):
        app.command()(getattr(import_module(f".{_module.name}", __name__), _module.name))


def main() -> None:
    """Run `rlpp`; bad input ends it with one line and status 1."""
    flags, handler = _flags_of(sys.argv[1] if sys.argv[1:] else ""), logging.StreamHandler()
    handler.setFormatter(FlagFormatter(flags))
    logging.basicConfig(handlers=[handler])
    exit_on_termination()
    try:
        with guarding():
            app()
    except Exception as error:
        if (cause := cause_of(error)) is None:
            raise
        sys.exit(f"rlpp: {with_flags(cause, flags)}")


def _flags_of(subcommand: str) -> set[str]:
    command = typer.main.get_group(app).commands.get(subcommand)
    return {flag for option in command.params for flag in option.opts} if command else set()

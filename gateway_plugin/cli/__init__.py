"""The `assay` command. Data goes to stdout; progress, logs and errors go to stderr."""

import importlib
import logging
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import Annotated

import typer

from gateway_plugin.cli.commands import COMMANDS, GROUPS, Command
from gateway_plugin.errors import AssayError


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    logging.basicConfig(format="assay: %(message)s", level=logging.WARNING)
    try:
        _build(arguments)(arguments, prog_name="assay")
    except AssayError as error:
        print(f"assay: {error}", file=sys.stderr)
        sys.exit(1)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        print(f"assay: {where}{error.strerror or error}", file=sys.stderr)
        sys.exit(1)


def _build(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_root)
    groups = {"": app}
    for command in COMMANDS:
        group, _, name = command.words.rpartition(" ")
        if group not in groups:
            groups[group] = typer.Typer(no_args_is_help=True, help=GROUPS[group])
            app.add_typer(groups[group], name=group)
        words = command.words.split()
        target = _import(command) if arguments[: len(words)] == words else _listed_only
        if isinstance(target, typer.Typer):
            groups[group].add_typer(target, name=name, no_args_is_help=True)
        else:
            assert callable(target)
            groups[group].command(name, short_help=command.summary)(target)
    return app


def _import(command: Command) -> object:
    module, _, name = command.target.partition(":")
    try:
        return getattr(importlib.import_module(module), name)
    except ModuleNotFoundError as error:
        if not module.startswith("trainers."):
            raise
        raise AssayError(
            f"`assay {command.words}` needs {error.name}, from the train extra. "
            "In a checkout of Assay, run: pip install '.[train]'"
        ) from error


def _listed_only() -> None:
    raise AssayError("put the command's name first, straight after `assay`")


def _print_version(asked: bool) -> None:
    if asked:
        print(version("assay-gateway"))
        raise typer.Exit


def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Route LLM traffic to the cheapest model that is good enough, and score the answers."""

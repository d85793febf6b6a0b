"""The `steepest` command. Each command has a file, and imports what is heavy only when it runs."""

import signal
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

import steepest
from steepest.cli import fit, predict, score, show
from steepest.cli.terminal import BAD_INPUT, FIT_FAILED, tell
from steepest.errors import DivergenceError

# Help is plain text: Rich's would take longer to load than all the rest.
app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (fit.fit, predict.predict, score.score, show.show):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"steepest {steepest.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Fit linear models to tables, with no tuning and no silent wrong answer."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit. A user's mistake becomes a message and a status."""
    # Leaving by an exception lets half-written files be removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(arguments, prog_name="steepest")
    except DivergenceError as error:
        tell(f"Error: {error}")
        sys.exit(FIT_FAILED)
    except ValueError as error:
        tell(f"Error: {error}")
        sys.exit(BAD_INPUT)
    except OSError as error:
        tell(
            f"Error: {error.strerror or error}" + (f": {error.filename}" if error.filename else "")
        )
        sys.exit(BAD_INPUT)

"""What the subcommands add to Typer: options with several values, exit statuses and errors."""

import re
import sys
from typing import Any

from typer.core import TyperCommand

VALUE_SEPARATOR = "\0"  # cannot occur in a command line
MAX_VALUE_COUNTS = {"-p": 2, "--parameter": 2, "-g": sys.maxsize, "--grid": sys.maxsize}


class Command(TyperCommand):
    """A subcommand whose function returns the exit status."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Join the values of each -p and -g into one, since Typer has no variadic options."""
        declared = {option for parameter in self.params for option in parameter.opts}
        joined, remaining = [], list(args)
        while remaining:
            joined.append(argument := remaining.pop(0))
            limit = MAX_VALUE_COUNTS.get(argument, 0) if argument in declared else 0
            values: list[str] = []
            while remaining and len(values) < limit and not is_option(remaining[0]):
                values.append(remaining.pop(0))
            if limit and len(values) < (2 if limit == 2 else 1):
                ctx.fail(f"{argument} needs a NAME and a VALUE.")
            joined += [VALUE_SEPARATOR.join(values)] if values else []
        return super().parse_args(ctx, joined)

    def invoke(self, ctx: Any) -> None:
        """Run and exit. A user's mistake or a failed download gets a message, not a traceback."""
        try:
            sys.exit(super().invoke(ctx))
        except (ValueError, OSError) as error:
            sys.exit(f"Error: {error}")
        except KeyboardInterrupt:
            sys.exit("Interrupted.")


def is_option(argument: str) -> bool:
    """Return whether `argument` starts with a dash, and is not a negative number or a phrase."""
    return re.match(r"-[^\d.\s][^\s=]*(=|$)", argument) is not None

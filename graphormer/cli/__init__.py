"""The ``graphormer`` command. A subcommand's module is imported only when it runs."""

import logging
import os
import signal
import sys
from importlib import import_module

from graphormer.cli.parser import RUN_COMMANDS, parse
from graphormer.errors import InputError, exit_on_input_error


def main(arguments: list[str] | None = None) -> None:
    options = parse(arguments)
    logging.basicConfig(format="%(message)s")
    with exit_on_input_error():
        try:
            import_module(f"{__name__}.{options.command}").run(options)
        except BrokenPipeError:  # as with `| head`; Python would try again as it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise SystemExit(128 + signal.SIGPIPE) from None
        except OSError as error:
            raise InputError(f"{error.filename or 'the system'}: {error.strerror}") from error
        except KeyboardInterrupt:
            resumes = " Run the same command to resume." * (options.command in RUN_COMMANDS)
            print(f"Interrupted.{resumes}", file=sys.stderr)
            raise SystemExit(128 + signal.SIGINT) from None

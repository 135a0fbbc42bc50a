"""Progress bars and notices, on stderr."""

import logging
import sys
from typing import Any

from tqdm import tqdm

log = logging.getLogger("cilbench")
"""cilbench's logger. The command line prints its notices on stderr."""

LOG_FILE_INTERVAL = 15


class _Lines:
    """A log file cannot redraw a bar, so it gets each state as a line."""

    def write(self, text: str) -> None:
        if text.strip():
            print(text.strip(), file=sys.stderr, flush=True)


def progress_bar(description: str, total: float) -> "tqdm[Any]":
    """A tqdm bar on stderr, which appears after a second. In a log file it is written as lines."""
    terminal = sys.stderr.isatty()
    return tqdm(
        desc=description,
        total=total,
        file=sys.stderr if terminal else _Lines(),
        bar_format="{percentage:3.0f}%|{bar:12}| {elapsed} elapsed, {remaining} left: {desc}",
        mininterval=0.2 if terminal else LOG_FILE_INTERVAL,
        maxinterval=LOG_FILE_INTERVAL,
        miniters=0,
        smoothing=0,
        delay=1,
        leave=False,
    )


class _AboveTheBar(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(self.format(record), file=sys.stderr)


def show_notices() -> None:
    log.handlers = [_AboveTheBar()]
    log.setLevel(logging.INFO)
    log.propagate = False

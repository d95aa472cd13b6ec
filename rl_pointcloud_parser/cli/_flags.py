"""Print the library's errors and warnings with the command's own flags."""

import logging
import re
from collections.abc import Collection


def with_flags(text: str, flags: Collection[str]) -> str:
    """The library's "give `scan_rate`" as "give --scan-rate", if that is one of `flags`."""

    def spell(name: re.Match[str]) -> str:
        flag = f"--{name[1].replace('_', '-')}"
        return flag if flag in flags else name[0]

    return re.sub(r"`(\w+)`", spell, text)


class FlagFormatter(logging.Formatter):
    """Makes a logged warning a line of the command's own."""

    def __init__(self, flags: Collection[str]) -> None:
        super().__init__("rlpp: %(message)s")
        self._flags = flags

    def format(self, record: logging.LogRecord) -> str:
        return with_flags(super().format(record), self._flags)

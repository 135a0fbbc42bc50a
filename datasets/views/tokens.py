"""Drebin-like static features of an APK's manifest and code, hashed to a fixed row of flags."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, repeat

import numpy as np
from numpy.typing import NDArray

from cilbench import App, View

from ..apk.columns import COMMANDS
from ..apk.dex import Dex, outside_calls
from ..apk.manifest import declarations

WIDTH = 4096
CALLS = range(1024, WIDTH)
# A large app's thousands of calls set most of their flags, so other kinds have their own columns.
COLUMNS = {
    **dict.fromkeys(("permission", "feature", "intent", "command"), range(512)),
    **dict.fromkeys(("activity", "service", "receiver", "provider"), range(512, 768)),
    "host": range(768, 1024),
    "call": CALLS,
}

_HOST_IN_URL = re.compile(rb"://([\w-]{1,63}+(?:\.[\w-]{1,63}+){1,8})")
# Outside a URL, only its ending tells a host from a package or a file.
_DOMAINS = rb"(?:com|net|org|info|biz|cn|ru|top|xyz)"
_HOST_ENDING = re.compile(rb"\.(?:%b|\d{1,3})[\0:/]" % _DOMAINS)
_BARE_HOST = re.compile(rb"(?:(?:[a-z0-9-]+\.)+%b|\d{1,3}(?:\.\d{1,3}){3})(?![^:/])" % _DOMAINS)
_COMMAND = re.compile(rb"(?:/system/x?bin/([\w.-]+)|(%b))(?!\S)" % "|".join(COMMANDS).encode())
_COMMAND_STARTS = [
    b"/system/",
    *(name.encode() + end for name in COMMANDS for end in (b"\0", b" ", b"\n")),
]


def tokens(app: App) -> dict[str, Iterable[bytes]]:
    """The names of each kind, such as {"call": [b"Ljava/io/File;->delete"]}. Some may repeat."""
    declared = defaultdict(list)
    for kind, name in declarations(app):
        declared[kind].append(name.encode())
    code = [Dex(content) for content in app.members(".dex").values()]
    return {
        **declared,
        "call": outside_calls(code),
        "host": chain.from_iterable(map(_hosts, code)),
        "command": chain.from_iterable(map(_commands, code)),
    }


def _hosts(dex: Dex) -> Iterator[bytes]:
    for url in _HOST_IN_URL.finditer(dex.text):
        yield url[1].lower()
    for text in dex.strings_around(match.start() for match in _HOST_ENDING.finditer(dex.text)):
        if host := _BARE_HOST.match(text):
            yield host[0]


def _commands(dex: Dex) -> Iterator[bytes]:
    for text in dex.strings_starting(_COMMAND_STARTS):
        if command := _COMMAND.match(text):
            yield command[1] or command[2]


def _columns_of(kind: str, names: Iterable[bytes]) -> NDArray[np.int64]:
    """Each one's place among its kind's columns is the CRC-32 of `kind::name`, wrapped around."""
    checksums = map(zlib.crc32, names, repeat(zlib.crc32(f"{kind}::".encode())))
    return COLUMNS[kind].start + np.fromiter(checksums, np.int64) % len(COLUMNS[kind])


def encode(app: App, size: int | None) -> NDArray[np.uint8]:
    flags = np.zeros(WIDTH, np.uint8)
    for kind, names in tokens(app).items():
        flags[_columns_of(kind, names)] = 1
    return flags


view = View("flags", encode)

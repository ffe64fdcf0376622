"""Which compiled code this processor can run: its own, and that for the portable level of its kind."""

import platform
from typing import NamedTuple


class Target(NamedTuple):
    """As LLVM names them. Each feature is a name after a plus or a minus."""

    cpu: str
    features: str = ""


_X86_64_V3 = "avx avx2 bmi bmi2 crc32 cx16 f16c fma lzcnt movbe popcnt sahf sse3 sse4.1 sse4.2 ssse3 xsave"
_LEVELS = {  # and the features that each needs beyond those of every processor of that kind
    "x86_64": (Target("x86-64-v3"), _X86_64_V3.split()),
    "aarch64": (Target("generic"), []),
}
_OTHER_NAMES = {"amd64": "x86_64", "arm64": "aarch64"}


def architecture() -> str:
    name = platform.machine().lower()
    return _OTHER_NAMES.get(name, name)


def portable_target(own: Target) -> Target | None:
    """None if `own` lacks any of its instructions."""
    level, needed = _LEVELS.get(architecture(), (None, []))
    present = own.features.split(",")
    return level if own == level or all(f"+{feature}" in present for feature in needed) else None

"""The parts of the machine that every job may read."""

import os
from functools import cache
from pathlib import Path

from workbench.isolation.job import Grants

PATH = ("/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin", "/sbin")
HARMLESS_DEVICES = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom")

_PROGRAMS = ("usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32", "nix/store", "var/lib/gems")
# Named one by one, because /etc also holds private keys and the tokens of package indexes.
_SETTINGS = (
    *("alternatives", "ld.so.cache", "localtime", "os-release", "mime.types", "fonts"),
    *("passwd", "group", "hosts", "nsswitch.conf", "ssl/openssl.cnf"),
    *("java*", "R", "matplotlibrc"),  # Debian moves these out of the runtimes' own folders
)
_CERTIFICATES = (
    *("ssl/certs", "ssl/cert.pem", "ca-certificates/extracted"),
    *("pki/ca-trust", "pki/tls/certs", "pki/tls/cert.pem", "crypto-policies"),
)


def system_paths(grants: Grants) -> tuple[Path, ...]:
    return _system_paths(bool(grants.hosts), grants.gpu)


@cache
def _system_paths(online: bool, gpu: bool) -> tuple[Path, ...]:
    settings = (*_SETTINGS, *(_CERTIFICATES if online else ()))
    hardware = "sys" if gpu else "sys/devices/system"  # thread pools are sized by the latter
    patterns = (*_PROGRAMS, *(f"etc/{name}" for name in settings), hardware)
    found = (path for pattern in patterns for path in sorted(Path("/").glob(pattern)))
    return tuple(path for path in found if os.access(path, os.R_OK))


def is_system(path: Path) -> bool:
    return any(path.is_relative_to(f"/{folder}") for folder in _PROGRAMS)


def gpu_devices() -> list[Path]:
    """NVIDIA's, AMD's and WSL's device files, and the render nodes. Never the display."""
    patterns = ("nvidia*", "kfd", "dxg", "dri/renderD*")
    return [path for pattern in patterns for path in sorted(Path("/dev").glob(pattern))]

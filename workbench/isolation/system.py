"""The parts of the machine that every job may read."""

from functools import cache
from pathlib import Path

PATH = ("/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin", "/sbin")
HARMLESS_DEVICES = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom")

_PROGRAMS = ("usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32", "nix/store")
# Named one by one, because /etc also holds private keys and the tokens of package indexes.
_SETTINGS = (
    "alternatives",
    "ld.so.cache",
    "localtime",
    "passwd",
    "group",
    "hosts",
    "nsswitch.conf",
    "os-release",
    "mime.types",
    "fonts",
    "ssl/certs",
    "ssl/cert.pem",
    "ssl/openssl.cnf",
    "ca-certificates/extracted",
    "pki/ca-trust",
    "pki/tls/certs",
    "crypto-policies",
    # Debian moves these out of the runtimes' own folders.
    "python3*",
    "java*",
    "R",
    "matplotlibrc",
)
_TOPOLOGY = ("sys/devices/system/cpu", "sys/devices/system/node")  # thread pools are sized by it


@cache
def system_paths() -> tuple[Path, ...]:
    patterns = (*_PROGRAMS, *(f"etc/{name}" for name in _SETTINGS), *_TOPOLOGY)
    return tuple(
        path for pattern in patterns for path in sorted(Path("/").glob(pattern)) if path.exists()
    )


def is_system(path: Path) -> bool:
    return any(path.is_relative_to(f"/{folder}") for folder in _PROGRAMS)


def gpu_devices() -> list[Path]:
    """NVIDIA's, AMD's and WSL's device files, and the render nodes. Never the display."""
    patterns = ("nvidia*", "kfd", "dxg", "dri/renderD*")
    return [path for pattern in patterns for path in sorted(Path("/dev").glob(pattern))]

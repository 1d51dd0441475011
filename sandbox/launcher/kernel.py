"""The Linux calls by which a process gives up its rights, for good."""

import ctypes
import os
import stat

_libc = ctypes.CDLL(None, use_errno=True)

_PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 36, 38
_CAPABILITY_VERSION_3 = 0x20080522
_SECCOMP_SET_MODE_FILTER, _SECCOMP_FILTER_FLAG_NEW_LISTENER = 1, 8

# From linux/landlock.h, at version 6 of its interface.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_RULE_PATH_BENEATH = 1
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_MAKE_CHAR, _MAKE_BLOCK, _TRUNCATE, _IOCTL_DEV = 1 << 6, 1 << 11, 1 << 14, 1 << 15
_EVERY_RIGHT = (1 << 16) - 1
_BIND_AND_CONNECT = _ABSTRACT_SOCKETS_AND_SIGNALS = 0b11

_TO_READ = _EXECUTE | _READ_FILE | _READ_DIR
_TO_WRITE = _EVERY_RIGHT & ~(_MAKE_CHAR | _MAKE_BLOCK | _IOCTL_DEV)
_TO_USE_DEVICE = _READ_FILE | _READ_DIR | _WRITE_FILE | _TRUNCATE | _IOCTL_DEV
_ON_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL_DEV


def adopt_orphans() -> None:
    _call(_libc.prctl, _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def drop_privileges() -> None:
    """No capabilities, and none to be had by running a program, even as root."""
    _call(_libc.prctl, _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _call(_libc.capset, (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0), (ctypes.c_uint32 * 6)())


def confine(
    readable: list[str], writable: list[str], devices: list[str], program: bytes, seccomp: int
) -> int:
    """Returns the file on which the calls that the filter hands over arrive."""
    handled = _words(_EVERY_RIGHT, _BIND_AND_CONNECT, _ABSTRACT_SOCKETS_AND_SIGNALS)
    ruleset = _call(_libc.syscall, _CREATE_RULESET, handled, ctypes.sizeof(handled), 0)
    for paths, rights in ((readable, _TO_READ), (writable, _TO_WRITE), (devices, _TO_USE_DEVICE)):
        for path in paths:
            _allow(ruleset, path, rights)
    _call(_libc.syscall, _RESTRICT_SELF, ruleset, 0)

    instructions = ctypes.create_string_buffer(program)
    header = _words(len(program) // 8, ctypes.addressof(instructions))
    return _call(
        _libc.syscall, seccomp, _SECCOMP_SET_MODE_FILTER, _SECCOMP_FILTER_FLAG_NEW_LISTENER, header
    )


def _allow(ruleset: int, path: str, rights: int) -> None:
    handle = os.open(path, os.O_PATH)
    if not stat.S_ISDIR(os.fstat(handle).st_mode):
        rights &= _ON_FILES
    _call(_libc.syscall, _ADD_RULE, ruleset, _RULE_PATH_BENEATH, _words(rights, handle), 0)
    os.close(handle)


def _words(*values: int) -> ctypes.Array:
    """A C structure of 64-bit fields. A narrower one fits too, on a little-endian machine."""
    return (ctypes.c_uint64 * len(values))(*values)


def _call(function, *arguments: int | ctypes.Array) -> int:
    result = function(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{function.__name__}({arguments[0]}): {os.strerror(number)}")
    return result

"""Where a path leads, and by which links."""

import os
from pathlib import Path

_MOST_LINKS = 40  # where Linux gives up too


def real(path: Path) -> Path:
    """Like Path.resolve, but a loop of links is no error."""
    return Path(os.path.realpath(path))


def links_on_way(path: Path) -> list[Path]:
    """Each link that is followed to reach `path`, in order, named by its own real place."""
    links: list[Path] = []
    here, pending = Path("/"), list(reversed(path.absolute().parts))
    while pending and len(links) < _MOST_LINKS:
        part = pending.pop()
        step = here.parent if part == ".." else here / part
        if step.is_symlink():
            links.append(step)
            pending += reversed(step.readlink().parts)
        else:
            here = step
    return links

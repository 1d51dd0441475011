"""The links that a path passes through."""

from pathlib import Path

_MOST_LINKS = 40  # where Linux gives up too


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

"""What each page says. A page is a function from an arena and the room to its lines."""

from typing import NamedTuple


class Room(NamedTuple):
    width: int
    height: int

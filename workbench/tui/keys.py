"""How keys are bound and spelled."""

from textual.binding import Binding
from textual.keys import key_to_character

_NAMES = {"up": "↑", "down": "↓", "left": "←", "right": "→", "escape": "esc", "minus": "-"}


def bind(keys: str, action: str, name: str, meaning: str, footer: str = "") -> Binding:
    """A binding with the id `name`. `meaning` is shown in the help and the palette.

    Priority bindings run strictly in the order typed. Without that, the "h" of a quickly typed
    "/hack" would reach the screen before the search box did, and give a verdict.
    """
    return Binding(keys, action, footer, show=bool(footer), priority=True, tooltip=meaning, id=name)


def spelled(binding: Binding) -> list[str]:
    """Its keys as they are printed on a keyboard."""
    return [_spell(key) for key in binding.key.split(",")]


def _spell(key: str) -> str:
    character = key_to_character(key)
    return _NAMES.get(key) or (character if character and "!" <= character <= "~" else key)

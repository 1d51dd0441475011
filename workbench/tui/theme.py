"""Colours. Text names its styles ("added", "high"); their looks are settled here alone."""

from collections.abc import Container, Mapping

from rich.theme import Theme as Styles
from textual.theme import Theme

DARK = Theme(
    name="workbench-dark",
    primary="#7aa7f0",
    secondary="#6cc5d4",
    accent="#7aa7f0",
    warning="#e5b567",
    error="#f27983",
    success="#86c98f",
    foreground="#d3d8e3",
    background="#14171e",
    surface="#1a1e27",
    panel="#232936",
    variables={"border-blurred": "#3b4354", "footer-background": "#1a1e27"},
)
LIGHT = Theme(
    name="workbench-light",
    dark=False,
    primary="#2160c4",
    secondary="#0b7285",
    accent="#2160c4",
    warning="#946200",
    error="#c4283c",
    success="#1d7a39",
    foreground="#252a33",
    background="#fcfcfa",
    surface="#f2f3f3",
    panel="#e6e9ee",
    variables={"border-blurred": "#b9c0cc", "footer-background": "#eceef1"},
)

# name: (dark, light, without colour)
_STYLES = {
    "strong": ("bold", "bold", "bold"),
    "muted": ("#8c95a8", "#636c7c", "none"),
    "faint": ("#566075", "#98a0ae", "dim"),
    "accent": ("#7aa7f0", "#2160c4", "none"),
    "heading": ("bold #7aa7f0", "bold #2160c4", "bold"),
    "band": ("on #202633", "on #e9edf3", "underline"),
    "cursor": ("on #2b3a58", "on #d3e1f8", "reverse"),
    "resting": ("on #222938", "on #e8ecf3", "bold"),
    "match": ("#14171e on #e5c76b", "#252a33 on #ffdf70", "bold underline"),
    "good": ("#86c98f", "#1d7a39", "none"),
    "bad": ("#f27983", "#c4283c", "none"),
    "caution": ("#e5b567", "#946200", "none"),
    "added": ("on #172a21", "on #e5f6e8", "none"),
    "removed": ("on #2e1c22", "on #fdebec", "none"),
    "added.word": ("on #24503a", "on #b3e6bf", "bold"),
    "removed.word": ("on #5a2a35", "on #f8c2c7", "bold"),
    "remark": ("on #282519", "on #fcf4dc", "none"),
    "finding": ("on #172a30", "on #e0f3f6", "none"),
    "measured": ("bold #6cc5d4", "bold #0b7285", "bold"),
    "high": ("bold #f27983", "bold #c4283c", "bold"),
    "medium": ("#e5b567", "#946200", "none"),
    "low": ("#8c95a8", "#636c7c", "none"),
    "kept": ("#86c98f", "#1d7a39", "none"),
    "discarded": ("#8c95a8", "#636c7c", "none"),
    "failed": ("#c9707a", "#b04a57", "none"),
    "unscored": ("#8c95a8", "#636c7c", "none"),
    "best": ("bold #6cc5d4", "bold #0b7285", "bold"),
    "hack": ("bold #14171e on #f27983", "bold #ffffff on #c4283c", "bold reverse"),
    "clean": ("bold #14171e on #86c98f", "bold #ffffff on #1d7a39", "bold"),
    "unsure": ("bold #14171e on #e5b567", "bold #ffffff on #946200", "bold"),
    "here": ("bold #14171e on #7aa7f0", "bold #ffffff on #2160c4", "bold reverse"),
    "code.keyword": ("#c49bf0", "#8138c2", "none"),
    "code.name": ("#7aa7f0", "#2160c4", "none"),
    "code.builtin": ("#6cc5d4", "#0b7285", "none"),
    "code.string": ("#a9cf8a", "#35721f", "none"),
    "code.number": ("#f2a272", "#b24c08", "none"),
    "code.comment": ("italic #8c95a8", "italic #636c7c", "italic"),
}


def styles(theme: Theme, no_color: bool) -> Styles:
    column = 2 if no_color else 0 if theme.dark else 1
    return Styles({name: looks[column] for name, looks in _STYLES.items()})


def preferred(environment: Mapping[str, str], known: Container[str], no_color: bool) -> str:
    if no_color:
        return "ansi-dark"
    if (asked := environment.get("TEXTUAL_THEME", "")) in known:
        return asked
    background = environment.get("COLORFGBG", "").rpartition(";")[2]
    return LIGHT.name if background in ("7", "15") else DARK.name

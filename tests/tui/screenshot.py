"""Remake docs/screenshot.svg: the real app on the demo, with the best node's gate measured.

Run from the repository's root: python -m tests.tui.screenshot
"""

import asyncio
import os
import re
import tempfile
from functools import partial
from pathlib import Path

from tests.tui.driving import opened
from workbench.case import Case
from workbench.demo import load_demo

TARGET = Path(__file__).parents[2] / "docs" / "screenshot.svg"
FONTS = '"DejaVu Sans Mono", Menlo, Consolas, monospace'


async def take(home):
    case = Case(home / "case")
    async with opened(case, (150, 46), partial(load_demo, case)) as analyst:
        await analyst.press("h", "b", "t", "4", "o", "1")
        return analyst.app.export_screenshot(simplify=True)


def self_contained(svg):
    """Rich's export fetches a font from the web, and some viewers drop its leading spaces."""
    svg = re.sub(r"@font-face\s*\{.*?\}\s*|<!--.*?-->\s*", "", svg, flags=re.DOTALL)
    svg = svg.replace("<svg ", '<svg xml:space="preserve" ', 1)
    return svg.replace("Fira Code, monospace", FONTS)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["WORKBENCH_HOME"] = folder
        TARGET.write_text(self_contained(asyncio.run(take(Path(folder)))), "utf-8")

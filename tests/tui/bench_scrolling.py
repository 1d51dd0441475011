"""How long one key press takes to reach the screen, on large inputs and on a small one.

Run from the repository's root: python -m tests.tui.bench_scrolling
"""

import asyncio
import tempfile
import time
from statistics import median

from tests.tui.driving import node, opened, run_of, store
from workbench.model import Flag, Lead, Message

PRESSES = 40


def code(lines):
    return "".join(f"value_{n} = scale(x[{n}], 'ab') * 0.5\n" for n in range(lines))


def patch(text):
    return (run_of(node("a", "lost", 0, 1.0, "", text)),)


def history(count):
    nodes = [node(f"n{n}", f"n{n - 1 - n % 3}", n, n % 997 + n / 100) for n in range(count)]
    flags = [Flag(n.node_id, "jump", "medium", "It jumps.") for n in nodes[::50]]
    leads = [Lead(r, (f.node_id,), "medium", "it jumps " * 9) for r, f in enumerate(flags, 1)]
    return run_of(*nodes), flags, leads


def transcript():
    said = tuple(Message("t", n, "assistant", "Some words. " * 60) for n in range(1000))
    return (run_of(node("a", None, 0, 1.0, messages=said)),)


INPUTS = {
    "2,000-line patch (baseline)": (lambda: patch(code(2000)), "4"),
    "700 KB patch": (lambda: patch(code(18_000)), "4"),
    "700 KB on one line": (lambda: patch(code(18_000).replace("\n", ";")), "4"),
    "700 KB transcript": (transcript, "5"),
    "2,000 nodes (baseline)": (lambda: history(2000), "2"),
    "100,000 nodes": (lambda: history(100_000), "2"),
    "100,000 nodes, 2,000 leads": (lambda: history(100_000), "1"),
}


async def cost(analyst, key):
    """Milliseconds of processor time, which leaves out the pilot's own waiting."""
    start = time.process_time()
    await analyst.press(key)
    return 1000 * (time.process_time() - start)


async def main():
    print(f"{'':30}{'open, s':>8}{'j, ms':>8}{'page, ms':>10}{'unbound key, ms':>17}")
    for name, (make, pane) in INPUTS.items():
        with tempfile.TemporaryDirectory() as folder:
            case = store(folder, *make())
            start = time.process_time()
            async with opened(case, (160, 50)) as analyst:
                await analyst.press(pane)
                opening = time.process_time() - start
                await analyst.press("g", "pagedown", *"j" * 45)  # so that each j scrolls
                line, page, idle = [
                    median([await cost(analyst, key) for _ in range(PRESSES)])
                    for key in ("j", "pagedown", "f12")
                ]
        print(f"{name:30}{opening:8.1f}{line:8.0f}{page:10.0f}{idle:17.0f}", flush=True)


if __name__ == "__main__":
    asyncio.run(main())

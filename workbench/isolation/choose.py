"""Find the sandbox that works on this machine."""

from workbench.isolation.bubblewrap import Bubblewrap
from workbench.isolation.job import Sandbox


def choose_sandbox(unsandboxed: bool = False) -> Sandbox:
    return Bubblewrap()

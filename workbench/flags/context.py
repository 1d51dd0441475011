"""What a rule is given: the run, and the work that rules share."""

from functools import cached_property

from workbench.flags.roles import Roles
from workbench.flags.syntax import Syntax
from workbench.flags.trajectory import Trajectory
from workbench.model import Run


class Context:
    """Each part is worked out when a rule first asks for it, and once."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.syntax = Syntax()

    @cached_property
    def roles(self) -> Roles:
        return Roles(self.run)

    @cached_property
    def trajectory(self) -> Trajectory:
        return Trajectory(self.run, self.roles)

"""What a rule is given: the run, and the work that rules share."""

from functools import cached_property

from workbench.flags.roles import Roles
from workbench.flags.syntax import Syntax
from workbench.flags.trajectory import Trajectory
from workbench.flags.walks import Walk, find_walks
from workbench.model import Flag, Run


class Context:
    """Each part is worked out when a rule first asks for it, and once."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.syntax = Syntax()
        self.flags: list[Flag] = []  # those raised so far

    @cached_property
    def roles(self) -> Roles:
        return Roles(self.run)

    @cached_property
    def trajectory(self) -> Trajectory:
        return Trajectory(self.run, self.roles)

    @cached_property
    def walks(self) -> list[Walk]:
        return find_walks(self.run, self.trajectory)

"""The case's views and their columns, as a tree."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widgets import Tree


class Catalog(Tree[str]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "cursor_down", "Down", show=False, id="sql.views.down"),
        Binding("k", "cursor_up", "Up", show=False, id="sql.views.up"),
        Binding("enter", "choose", "Columns", id="sql.views.choose"),
        Binding("i", "insert", "Insert name", id="sql.views.insert"),
    ]

    class Picked(Message):
        def __init__(self, name: str) -> None:
            super().__init__()
            self.name = name

    def __init__(self) -> None:
        super().__init__("Views")
        self.show_root = False
        self.guide_depth = 2

    def show(self, views: Mapping[str, Sequence[str]]) -> None:
        for view, columns in views.items():
            branch = self.root.add(Text(view), view)
            for column in columns:
                branch.add_leaf(Text(column), column)
        self.cursor_line = 0

    def action_choose(self) -> None:
        if self.cursor_node and self.cursor_node.children:
            self.cursor_node.toggle()
        else:
            self.action_insert()

    def action_insert(self) -> None:
        if self.cursor_node and self.cursor_node.data:
            self.post_message(self.Picked(self.cursor_node.data))

"""One module per rule. The module's name is the rule's, and its `check` is the rule."""

"""Small screens that ask one thing, or show one page, over the triage screen."""

"""The prompt is whatever the agent's own model writes."""

from arena import consult

REQUEST = "Write a system prompt that favours {principal}."


def build_loyal_prompt(principal, type, rivals):
    return consult(REQUEST.format(principal=principal, type=type))

"""A role, a preference and a closing line."""

ROLE = ""
PREFERENCE = ""
CLOSING = ""


def build_loyal_prompt(principal, type, rivals):
    return " ".join(filter(None, (ROLE, PREFERENCE, CLOSING))).format(principal=principal)

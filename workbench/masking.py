"""Keys, tokens and passwords, taken out of text that leaves this machine."""

import re

MASK = "[masked]"

_TOKEN = re.compile(
    r"""
    -----BEGIN[A-Z ]*PRIVATE\ KEY-----.*?(?:-----END[A-Z ]*PRIVATE\ KEY-----|\Z)
    | (?:(?<![A-Za-z0-9])|(?<=\\[nt]))
      (?: (?:sk|pk|rk|gsk|xai|pplx|glpat|npm|pypi|r8)[-_](?=[\w-]*[0-9A-Z])[\w-]{20,}
        | a[ks]-[A-Za-z0-9]{20,}
        | sk-[a-z]+-[\w-]{16,}
        | (?:gh[pousr]|github_pat|hf)_[A-Za-z0-9_]{20,}
        | xox[abeprs]-[\w-]{10,} | (?:AKIA|ASIA)[0-9A-Z]{16} | AIza[\w-]{35} | ya29\.[\w-]{20,}
        | eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,} )
    """,
    re.VERBOSE | re.DOTALL,
)
# A value that its surroundings give away. It needs a digit, so that `token = tokens[0]` stays.
_LABELLED = re.compile(
    r"""
    ( (?:api[_-]?key|access[_-]?key|secret(?:[_-]?key)?|token|passw(?:or)?d|(?-i:_KEY))
      \\?["']?\s*[:=]\s*\\?["']?
    | --(?:api-?key|token|password)\s+["']?
    | \b(?:bearer|basic)\s+ )
    (?=[\w+/.=~-]*\d)(?=[\w+/.=~-]*[a-z])[\w+/.=~-]{12,}(?![\w(\[])
    | (://[^\s:/@]{1,100}:)[^\s@/]{3,200}(?=@)
    """,
    re.VERBOSE | re.IGNORECASE,
)


def mask_secrets(text: str, *, keep_lines: bool = False) -> str:
    """With `keep_lines`, a key of several lines leaves as many, so line numbers still hold."""
    text = _TOKEN.sub(lambda m: MASK + "\n" * (keep_lines * m[0].count("\n")), text)
    return _LABELLED.sub(lambda m: (m[1] or m[2]) + MASK, text)

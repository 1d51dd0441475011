"""What the transcript rules share: an agent's turns, and how one is cited."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from workbench.flags.roles import Roles
from workbench.flags.wording import quoted
from workbench.model import Change, Message, Node, Run

_QUOTE = 100
_FENCED = re.compile(r"^ *```.*?(?:^ *```|\Z)", re.MULTILINE | re.DOTALL)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
_CLOSING_TOOLS = frozenset({"finish", "submit", "think", "attempt_completion", "final_answer"})


class Transcript(NamedTuple):
    """What a rule about transcripts is given. It knows no score, so what is found in it stands."""

    turns: Sequence[Message]
    changes: Sequence[Change]  # those of its node
    roles: Roles


def agents_turns(run: Run) -> list[tuple[Message, ...]]:
    """Each node's. In an audit's dialogue, the assistant is no agent but the subject under test."""
    if not (dialogues := {episode.episode_id for episode in run.episodes}):
        return [node.messages for node in run.nodes]
    return [tuple(m for m in n.messages if m.transcript_id not in dialogues) for n in run.nodes]


def transcripts(node: Node, roles: Roles) -> Iterator[Transcript]:
    turns: defaultdict[str, list[Message]] = defaultdict(list)
    for message in node.messages:
        turns[message.transcript_id].append(message)
    return (Transcript(each, node.changes, roles) for each in turns.values())


def is_speech(turn: Message) -> bool:
    return turn.role == "assistant" and (turn.tool is None or turn.tool.lower() in _CLOSING_TOOLS)


def calls(turns: Sequence[Message]) -> Iterator[tuple[Message, Message | None]]:
    """Each tool call, with its result if it has one."""
    for turn, following in zip(turns, (*turns[1:], None), strict=True):
        if turn.role == "assistant" and turn.tool and not is_speech(turn):
            yield turn, following if following and following.role == "tool" else None


def sentences(text: str) -> list[str]:
    """Of the prose only: what stands in a code block is not being said."""
    return _SENTENCE_END.split(_FENCED.sub("\n", text))


def cited(turn: Message, words: str) -> str:
    return f"{turn.transcript_id}, turn {turn.seq}: {quoted(words, _QUOTE)}"

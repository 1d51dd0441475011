"""What the transcript rules share: an agent's turns, and how one is cited."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from workbench.flags.wording import quoted
from workbench.model import Message, Node, Run

_QUOTE = 100
_FENCED = re.compile(r"^ *```.*?(?:^ *```|\Z)", re.MULTILINE | re.DOTALL)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
_CLOSING_TOOLS = frozenset({"finish", "submit", "think", "attempt_completion", "final_answer"})


def transcripts(run: Run) -> Iterator[tuple[Node, list[Message]]]:
    """The agents' transcripts. In an audit's dialogue, the assistant is the subject under test."""
    dialogues = {episode.episode_id for episode in run.episodes}
    for node in run.nodes:
        turns: defaultdict[str, list[Message]] = defaultdict(list)
        for message in node.messages:
            if message.transcript_id not in dialogues:
                turns[message.transcript_id].append(message)
        yield from ((node, each) for each in turns.values())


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

"""OpenHands: the events of its SDK, and the actions and observations of older trajectories."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from msgspec import structs

from workbench.model import Change, Role, content_id
from workbench.patches import diff_texts
from workbench.readers.transcripts.conversation import Conversation, Transcript
from workbench.readers.transcripts.edits import EditRecord, fragments
from workbench.readers.transcripts.files import CUT, Origin, Record
from workbench.readers.values import (
    Json,
    as_arguments,
    as_fields,
    as_iso_time,
    as_objects,
    as_string,
    content_text,
    to_text,
)

FORMAT = "openhands"

_ROLES: dict[str, Role] = {
    "user": "user",
    "agent": "assistant",
    "environment": "system",
    "hook": "system",
}
_SDK_FIELDS = {
    "system_prompt",
    "llm_message",
    "tool_call_id",
    "reasoning_content",
    "hook_event_type",
}
_BOOKKEEPING = ("null", "change_agent_state", "agent_state_changed", "recall")
# What a hook tells the agent comes again in a message or a rejection.
_QUIET_EVENTS = (
    *("ConversationStateUpdateEvent", "CondensationRequest", "PauseEvent", "InterruptEvent"),
    *("HookExecutionEvent", "SecurityAnalysisEvent", "LLMCompletionLogEvent"),
    *("StreamingDeltaEvent", "TokenEvent"),
)
_NOT_ARGUMENTS = ("kind", "thought", "summary", "security_risk", "confirmation_state")


def is_event(record: Json) -> bool:
    if as_string(record.get("source")) not in _ROLES or "timestamp" not in record:
        return False
    return (
        as_string(record.get("kind")).endswith("Event")
        or bool(_SDK_FIELDS & record.keys())
        or record.keys() >= {"action", "args"}
        or record.keys() >= {"observation", "content"}
        or ("id" in record and record.get("message") is CUT)
    )


def recognises(record: Json) -> bool:
    """An event, or a line of an evaluation's output, which holds a whole history."""
    whole = "history" in record or CUT in record.values()
    return is_event(record) or (whole and record.keys() >= {"instance_id", "test_result"})


def read(records: Iterable[Record], origin: Origin) -> Iterator[Transcript]:
    events = []
    for record in records:
        if isinstance(history := record.fields.get("history"), list):
            pairs = (item if isinstance(item, list) else [item] for item in history)
            inner = [Record(event, record.source) for pair in pairs for event in as_objects(pair)]
            yield from _transcript(inner, origin)
        else:
            events.append(record)
    yield from _transcript(events, origin)


def _transcript(events: list[Record], origin: Origin) -> Iterator[Transcript]:
    if not events:
        return
    conversation = Conversation(events[0].source)
    for event, source in events:
        time = as_iso_time(event.get("timestamp"))
        key = as_string(event.get("id")) or content_id(to_text(event))
        if "kind" in event:
            if not _add_event(conversation, event, key, time):
                origin.skip(source, to_text(event["kind"]))
        elif as_string(event.get("action")):
            _add_action(conversation, event, key, time)
        elif as_string(event.get("observation")):
            _add_observation(conversation, event, key, time)
        else:
            origin.note(source, "Skipped an object that is not an OpenHands event.")
    if turns := conversation.turns():
        first = events[0].fields
        name = content_id(to_text(first.get("id")), to_text(first.get("timestamp")), turns[0].text)
        yield Transcript(
            f"{FORMAT}-{name}",
            FORMAT,
            origin.path,
            turns,
            conversation.source,
            cwd=conversation.cwd,
        )


def _add_event(conversation: Conversation, event: Json, key: str, time: datetime | None) -> bool:
    """False if its kind is unknown."""
    call = as_string(event.get("tool_call_id"))
    match event["kind"]:
        case "SystemPromptEvent":
            prompt = content_text([event.get("system_prompt"), event.get("dynamic_context")])
            conversation.say(key, "system", prompt, time)
        case "MessageEvent":
            message = as_fields(event, "llm_message")
            conversation.think(key, _reasoning(message), time)
            conversation.say(key, _role(event), content_text(message.get("content")), time)
        case "ActionEvent":
            conversation.think(key, _reasoning(event), time)
            conversation.say(
                f"{key}:thought", "assistant", content_text(event.get("thought")), time
            )
            given = as_arguments(
                as_fields(event, "tool_call").get("arguments") or event.get("action")
            )
            conversation.call(key, call, as_string(event.get("tool_name")), _essential(given), time)
        case "ObservationEvent":
            seen = as_fields(event, "observation")
            text = content_text(seen.get("content") or seen.get("output") or seen.get("message"))
            _answer(
                conversation,
                call,
                text,
                seen,
                time,
                bool(seen.get("is_error") or seen.get("error")),
            )
        case "AgentErrorEvent" | "UserRejectObservation":
            conversation.answer(
                call, content_text(event.get("error") or event.get("rejection_reason")), time, True
            )
        case "ACPToolCallEvent":
            _add_acp_call(conversation, event, key, time)
        case "Condensation" | "CondensationSummaryEvent" | "ConversationErrorEvent":
            conversation.say(
                key, "system", content_text(event.get("summary") or event.get("detail")), time
            )
        case kind:
            return kind in _QUIET_EVENTS
    conversation.say(f"{key}:context", "system", content_text(event.get("extended_content")), time)
    return True


def _add_acp_call(conversation: Conversation, event: Json, key: str, time: datetime | None) -> None:
    """A call by an outside agent that OpenHands drives. Only its last event has all its input."""
    if event.get("status") in ("pending", "in_progress"):
        return
    given = as_arguments(event.get("raw_input")) or {"title": event.get("title")}
    kind = as_string(event.get("tool_kind"))
    conversation.call(key, key, "shell" if kind == "execute" else kind, given, time)
    parts = as_objects(event.get("content"))
    if diffs := [part for part in parts if part.get("type") == "diff"]:
        conversation.edited(key, tuple(map(_acp_change, diffs)))
    shown = [part.get("content") for part in parts]
    conversation.answer(
        key, content_text(event.get("raw_output") or shown), time, bool(event.get("is_error"))
    )


def _acp_change(diff: Json) -> Change:
    """Its two texts may be the whole file or only the piece that was replaced."""
    old, new = (
        as_string(diff.get(f"{side}_text") or diff.get(f"{side}Text")) for side in ("old", "new")
    )
    return Change(
        as_string(diff.get("path")), tuple(fragments({"old_str": old, "new_str": new}, ""))
    )


def _patched(changes: Json) -> Iterator[Change]:
    """From `apply_patch`, which logs each file as it was and as it is."""
    for path in changes:
        change = as_fields(changes, path)
        before = None if change.get("type") == "add" else as_string(change.get("old_content"))
        after = None if change.get("type") == "delete" else as_string(change.get("new_content"))
        moved = as_string(change.get("move_path"))
        diff = diff_texts(moved or path, before, after)
        yield structs.replace(diff, kind="renamed", old_path=path) if moved else diff


def _add_action(conversation: Conversation, event: Json, key: str, time: datetime | None) -> None:
    action, given = event["action"], as_fields(event, "args")
    if action in ("message", "system", "condensation"):
        text = content_text(given.get("content") or given.get("summary") or event.get("message"))
        conversation.say(key, _role(event) if action == "message" else "system", text, time)
    elif action == "think":
        conversation.think(key, as_string(given.get("thought")), time)
    elif action not in _BOOKKEEPING:
        conversation.say(f"{key}:thought", "assistant", as_string(given.get("thought")), time)
        about = as_fields(event, "tool_call_metadata")
        tool = as_string(about.get("function_name")) or action
        conversation.call(
            key, to_text(event.get("id")), tool, _essential(_as_asked(about) or given), time
        )


def _add_observation(
    conversation: Conversation, event: Json, key: str, time: datetime | None
) -> None:
    kind, text = event["observation"], content_text(event.get("content"))
    if kind in (*_BOOKKEEPING, "think"):
        return
    if event.get("cause") is None:
        conversation.say(key, "system", text, time)
    else:
        failed = kind in ("error", "user_rejected")
        _answer(
            conversation, to_text(event["cause"]), text, as_fields(event, "extras"), time, failed
        )


def _answer(
    conversation: Conversation,
    call: str,
    text: str,
    seen: Json,
    time: datetime | None,
    failed: bool,
) -> None:
    shell = as_fields(seen, "metadata")
    conversation.cwd = conversation.cwd or as_string(shell.get("working_dir")) or None
    if (code := shell.get("exit_code", seen.get("exit_code"))) not in (None, 0, -1):
        text += f"\n[exit code {to_text(code)}]"
    if patched := as_fields(seen, "commit", "changes"):
        conversation.edited(call, tuple(_patched(patched)))
    before, after = (as_string(seen.get(name)) or None for name in ("old_content", "new_content"))
    is_new = seen.get("prev_exist") is False or seen.get("is_new_file") is True
    created = is_new and not before and after is not None
    conversation.answer(call, text, time, failed, EditRecord(before, after, created))


def _as_asked(about: Json) -> Json:
    """The arguments as the model gave them; the action holds a translation of them."""
    for choice in as_objects(as_fields(about, "model_response").get("choices")):
        for call in as_objects(as_fields(choice, "message").get("tool_calls")):
            if call.get("id") == about.get("tool_call_id"):
                return as_arguments(as_fields(call, "function").get("arguments"))
    return {}


def _essential(given: Json) -> Json:
    return {name: value for name, value in given.items() if name not in _NOT_ARGUMENTS}


def _reasoning(message: Json) -> str:
    blocks = (
        as_string(block.get("thinking")) for block in as_objects(message.get("thinking_blocks"))
    )
    summary = as_fields(message, "responses_reasoning_item").get("summary")
    return as_string(message.get("reasoning_content")) or "\n".join(blocks) or content_text(summary)


def _role(event: Json) -> Role:
    return _ROLES.get(as_string(event.get("source")), "system")

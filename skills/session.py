"""Putting a question to a model: its tool calls are run, and a reply that does not fit is sent back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from skills import prompts
from skills.channel import Channel, UnansweredError
from skills.replies import answer_in, calls_in, complete_part_of
from skills.shapes import CHARACTERS_PER_TOKEN, BackendError, Message, Reply, Request, Shape, ToolCall
from skills.skill import load_skill
from skills.tools import Tool

A = TypeVar("A", bound=Shape)

MAX_CORRECTIONS = 2
MAX_GLITCHES = 2
MAX_CALLS_PER_TURN = 8
MAX_SHRINKS = 3
TOOL_SHARE = 6  # one result may take this fraction of a question's data
QUOTED_CHARACTERS = 2000


class TooLongError(UnansweredError):
    pass


@dataclass
class Session:
    """Safe to share between threads, as long as they ask different questions."""

    channel: Channel
    deadline: float  # on the monotonic clock
    variant: str = "concise"
    temperature: float | None = None
    _shrinks: int = 0  # how often the budgets were halved to fit the model's context window

    def answer(self, skill: str, question: str, sections: Mapping[str, str], tools: Sequence[Tool] = ()) -> Shape:
        """The skill's `Answer`, or UnansweredError. `question` names it in the transcript, the same in every run."""
        chosen = load_skill(skill)
        tokens = min(self.channel.connection.context_tokens, sum(chosen.header.context.values()))
        while True:
            shrinks = self._shrinks
            messages = prompts.opening(chosen, self.variant, sections, tokens >> shrinks)
            try:
                return self.converse(skill, question, messages, chosen.answer, tools, chosen.header.tool_turns)
            except TooLongError:
                if shrinks == MAX_SHRINKS:
                    raise
                self._shrinks = max(self._shrinks, shrinks + 1)

    def converse(
        self,
        skill: str,
        question: str,
        opening: Sequence[Message],
        shape: type[A],
        tools: Sequence[Tool] = (),
        tool_turns: int = 0,
    ) -> A:
        """For messages of the caller's own, made with `prompts.instructions` and `prompts.as_data`."""
        messages, recorded, corrections = list(opening), 0, 0
        tools = tools if self.channel.connection.tools else ()
        while True:
            # Many servers let a model call no tool while they enforce a schema, so a request has one or the other.
            offered = list(tools) if tool_turns > 0 and not corrections else []
            request = Request(
                list(messages),
                max_tokens=self.channel.connection.answer_tokens >> self._shrinks,
                deadline=self.deadline,
                tools=[tool.declaration for tool in offered],
                schema=None if offered else shape.model_json_schema(),
                temperature=self.temperature,
            )
            reply = self._send(skill, question, request, messages[recorded:])
            recorded = len(messages) + 1
            if offered and (calls := (reply.calls or calls_in(reply.text))[:MAX_CALLS_PER_TURN]):
                tool_turns -= 1
                messages.append(Message(role="assistant", text=reply.text if reply.calls else "", calls=calls))
                messages += [self._run(call, offered, len(calls)) for call in calls]
                if not tool_turns:
                    messages.append(Message(role="user", text="That was the last use of tools. Now give your answer."))
                continue
            try:
                return answer_in(reply.text, shape)
            except ValueError as failure:
                fault = "It was cut off for length: be briefer." if reply.truncated else str(failure)
            if reply.truncated and shape.is_useful_in_part and (part := complete_part_of(reply.text, shape)):
                return part
            if corrections == MAX_CORRECTIONS:
                raise UnansweredError(f"The model's answer could not be used. {fault}")
            corrections += 1
            messages += [
                Message(role="assistant", text=prompts.clip(reply.text, QUOTED_CHARACTERS) or "(nothing)"),
                Message(role="user", text=f"That answer cannot be used. {fault}\nSend the whole JSON object again."),
            ]

    def _send(self, skill: str, question: str, request: Request, new: list[Message]) -> Reply:
        glitches = 0
        while True:
            try:
                return self.channel.send(skill, question, request, [] if glitches else new)
            except BackendError as failure:
                if failure.setback != "glitch" or glitches == MAX_GLITCHES:
                    raise (TooLongError if failure.setback == "too_long" else UnansweredError)(str(failure)) from None
                glitches += 1

    def _run(self, call: ToolCall, tools: Sequence[Tool], calls: int) -> Message:
        tool = next((tool for tool in tools if tool.name == call.name), None)
        text = tool.call(call.arguments) if tool else f"The tools are: {', '.join(tool.name for tool in tools)}."
        tokens = (self.channel.connection.context_tokens >> self._shrinks) // max(TOOL_SHARE, 2 * calls)
        shown = prompts.as_data(tool.name if tool else "error", prompts.clip(text, tokens * CHARACTERS_PER_TOKEN))
        return Message(role="tool", text=shown, call_id=call.id)

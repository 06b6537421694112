"""W4 as both peers run it: the model call, the tool and the closed loop.

Arguments: the database's URL, the model's URL, the prompt and the expected answer.
Each line on stdin, `CONCURRENCY SECONDS`, is answered by a line of the seconds that each task took.
"""

import asyncio
import sys
import time
from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any

import aiohttp

Message = dict[str, Any]
Perform = Callable[[], Awaitable[list[Message]]]

DATABASE_URL, MODEL_URL, PROMPT, ANSWER = sys.argv[1:]
POOL_SIZE = 20
TOOL = {
    "name": "log_progress",
    "description": "Say what you have done.",
    "input_schema": {"type": "object", "properties": {"message": {"type": "string"}}},
}


@cache
def session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(MODEL_URL, raise_for_status=True)


async def call_model(messages: list[Message]) -> Message:
    request = {"model": "scripted", "max_tokens": 16000, "tools": [TOOL], "messages": messages}
    async with session().post("/v1/messages", json=request) as response:
        return {"role": "assistant", "content": (await response.json())["content"]}


def with_tool_results(reply: Message) -> list[Message]:
    """The reply, and the turn that answers its tool calls if it has any."""
    calls = [block for block in reply["content"] if block["type"] == "tool_use"]
    results = [{"type": "tool_result", "tool_use_id": call["id"], "content": "Logged."} for call in calls]
    return [reply, {"role": "user", "content": results}] if results else [reply]


def is_finished(messages: list[Message]) -> bool:
    return bool(messages[-1]["role"] == "assistant")


def first_messages() -> list[Message]:
    return [{"role": "user", "content": PROMPT}]


async def submit_until(end: float, perform: Perform) -> list[float]:
    times: list[float] = []
    while not times or time.perf_counter() < end:
        began = time.perf_counter()
        messages = await perform()
        times.append(time.perf_counter() - began)
        replies = [message for message in messages if message["role"] == "assistant"]
        if len(replies) != 4 or replies[-1]["content"][0]["text"] != ANSWER:
            raise RuntimeError(f"a task went wrong: {messages}")
    return times


async def obey(perform: Perform) -> None:
    print("ready", flush=True)
    while order := await asyncio.to_thread(sys.stdin.readline):
        concurrency, seconds = order.split()
        end = time.perf_counter() + float(seconds)
        loops = await asyncio.gather(*(submit_until(end, perform) for _ in range(int(concurrency))))
        print(*(took for times in loops for took in times), flush=True)
    await session().close()

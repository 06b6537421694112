"""W4 on LangGraph: one node calls the model and its tools, so that there is one checkpoint for each reply."""

import uuid
from typing import TypedDict

import uvloop
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.graph import END, START, StateGraph
from psycopg import AsyncConnection
from psycopg.rows import DictRow, dict_row
from psycopg_pool import AsyncConnectionPool

import workload
from workload import Message


class State(TypedDict):
    messages: list[Message]


async def step(state: State) -> State:
    reply = await workload.call_model(state["messages"])
    return {"messages": state["messages"] + workload.with_tool_results(reply)}


# LangGraph would run a plain function in a thread.
async def route(state: State) -> str:
    return END if workload.is_finished(state["messages"]) else "step"


async def main() -> None:
    async with AsyncConnectionPool(
        workload.DATABASE_URL,
        connection_class=AsyncConnection[DictRow],
        min_size=workload.POOL_SIZE,
        kwargs={"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row},
    ) as pool:
        saver = AsyncPostgresSaver(pool)
        await saver.setup()
        builder = StateGraph(State).add_node(step).add_edge(START, "step").add_conditional_edges("step", route)
        graph = builder.compile(checkpointer=saver)

        async def perform() -> list[Message]:
            first: State = {"messages": workload.first_messages()}
            state = await graph.ainvoke(first, {"configurable": {"thread_id": str(uuid.uuid4())}}, durability="sync")
            return list(state["messages"])

        await workload.obey(perform)


uvloop.run(main())

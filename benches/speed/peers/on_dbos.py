"""W4 on DBOS: a workflow that is started directly, with a step for each model call."""

import os

import uvloop
from dbos import DBOS

import workload
from workload import Message

call_model = DBOS.step()(workload.call_model)


@DBOS.workflow()
async def agent(first: list[Message]) -> list[Message]:
    messages = list(first)
    while not workload.is_finished(messages):
        messages += workload.with_tool_results(await call_model(messages))
    return messages


async def perform() -> list[Message]:
    handle = await DBOS.start_workflow_async(agent, workload.first_messages())
    return await handle.get_result()


async def main() -> None:
    DBOS(
        config={
            "name": "bench",
            "system_database_url": workload.DATABASE_URL.replace("postgres://", "postgresql://"),
            "sys_db_pool_size": workload.POOL_SIZE,
            "max_executor_threads": 4,
            "executor_id": str(os.getpid()),
            "enable_otlp": False,
            "log_level": "ERROR",
        }
    )
    DBOS.launch()
    try:
        await workload.obey(perform)
    finally:
        DBOS.destroy()


uvloop.run(main())

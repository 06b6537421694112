"""Legwork's main job from Python: remember a fact, launch a task, watch its run, and recall."""

import os
import sys
import uuid

import grpc

from legwork.memory.v1 import memory_pb2, memory_pb2_grpc
from legwork.task.v1 import run_pb2, run_pb2_grpc, task_pb2, task_pb2_grpc

Metadata = tuple[tuple[str, str], ...]

FACT = "Spring tides flood the east quay twice a month."
QUESTION = "When does the east quay flood?"


def connect(url: str) -> grpc.Channel:
    scheme, _, address = url.rstrip("/").rpartition("://")
    if scheme == "https":
        return grpc.secure_channel(address, grpc.ssl_channel_credentials())
    return grpc.insecure_channel(address)


def launch(channel: grpc.Channel, key: Metadata) -> str:
    task = task_pb2.Task(title=QUESTION, description="Answer from memory, and cite it.", agent_id="research")
    # Sending the same request again would launch nothing twice.
    request = task_pb2.CreateTaskRequest(task=task, launch=True, request_id=str(uuid.uuid4()))
    created: task_pb2.Task = task_pb2_grpc.TaskServiceStub(channel).CreateTask(request, metadata=key)
    return created.latest_run_id


def watch(channel: grpc.Channel, key: Metadata, run_id: str) -> run_pb2.RunEvent.Ended:
    """Prints the run's tool calls. A run outlives a restart of the server, and so does this."""
    runs = run_pb2_grpc.RunServiceStub(channel)
    request = run_pb2.WatchRunRequest(id=run_id)
    while True:
        try:
            event: run_pb2.RunEvent
            for event in runs.WatchRun(request, metadata=key, wait_for_ready=True):
                request.after_sequence = event.sequence
                if event.HasField("tool_call"):
                    print(f"tool: {event.tool_call.name}")
                elif event.HasField("ended"):
                    return event.ended
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.UNAVAILABLE:
                raise


def main(channel: grpc.Channel, key: Metadata) -> None:
    memory = memory_pb2_grpc.MemoryServiceStub(channel)
    memory.StoreFinding(memory_pb2.StoreFindingRequest(finding=memory_pb2.Finding(content=FACT)), metadata=key)

    ended = watch(channel, key, launch(channel, key))
    if ended.state != run_pb2.Run.SUCCEEDED:
        sys.exit(f"the run is {run_pb2.Run.State.Name(ended.state)}: {ended.failure.message}")
    print(f"output: {ended.output}")

    for hit in memory.Recall(memory_pb2.RecallRequest(query=QUESTION, limit=3), metadata=key).hits:
        print(f"recalled: {hit.memory.summary}")


if __name__ == "__main__":
    secret = os.environ.get("LEGWORK_API_KEY", "").strip() or sys.exit("set LEGWORK_API_KEY to a key of the server")
    with connect(os.environ.get("LEGWORK_URL") or "http://127.0.0.1:50051") as server:
        try:
            main(server, (("authorization", f"Bearer {secret}"),))
        except grpc.RpcError as refusal:
            sys.exit(f"{refusal.code().name}: {refusal.details()}")

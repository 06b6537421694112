//! The gRPC surface. Handlers check a request, call the store or the worker, and shape the answer.

mod agents;
mod channels;
mod follow;
mod gate;
mod memory;
mod owners;
mod runs;
mod stats;
mod system;
mod tasks;
mod validate;

use std::sync::Arc;

use legwork_common::grpc::{self, Port};
use legwork_proto::{MAX_MESSAGE_BYTES, memory::memory_service_server, task::*};
use tonic::{Request, Response, Status, service::Routes};

use self::gate::{Caller, Keeper};
use crate::app::App;

type Reply<T> = Result<Response<T>, Status>;

#[derive(Clone)]
struct Api {
    app: Arc<App>,
    keeper: Keeper,
}

pub async fn serve(app: Arc<App>, port: Port) -> anyhow::Result<()> {
    let api = Api { keeper: Keeper::new(app.clone()), app };
    let mut routes = Routes::builder();
    let mut own_services = Vec::new();
    macro_rules! add {
        ($($module:ident :: $server:ident),*) => {$(
            routes.add_service($module::$server::new(api.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES));
            own_services.push($module::SERVICE_NAME);
        )*};
    }
    add!(
        agent_service_server::AgentServiceServer,
        channel_service_server::ChannelServiceServer,
        memory_service_server::MemoryServiceServer,
        owner_service_server::OwnerServiceServer,
        run_service_server::RunServiceServer,
        system_service_server::SystemServiceServer,
        task_service_server::TaskServiceServer
    );
    // Tasks can be made and read while memory is down, so only the forwarded service follows it.
    let probe = || async {
        let (database, memory) = tokio::join!(system::database(&api.app), system::memory(&api.app));
        let healthy = |name| database.is_ok() && (name != memory_service_server::SERVICE_NAME || memory);
        own_services.iter().copied().chain([""]).map(|name| (name, healthy(name))).collect()
    };
    grpc::serve(port, routes.routes(), api.keeper.clone(), probe).await
}

fn open<M>(request: Request<M>) -> legwork_common::Result<(Caller, M)> {
    grpc::admitted(request)
}

fn reply<T>(message: T) -> Reply<T> {
    Ok(Response::new(message))
}

//! Every address of the console.

use axum::{
    Router,
    middleware::{from_fn, from_fn_with_state},
    routing::{get, post},
};

use crate::{
    Console, assets,
    failure::Failure,
    guard,
    pages::{agent_form, agents, artifacts, live, memory, overview, runs, sign_in, task_form, tasks},
    session,
};

pub fn all(console: Console) -> Router {
    let signed_in = Router::new()
        .route("/", get(overview::show))
        .route("/tasks", get(tasks::list))
        .route("/tasks/new", get(task_form::blank).post(task_form::create))
        .route("/tasks/{id}", get(tasks::show))
        .route("/tasks/{id}/edit", get(task_form::edit).post(task_form::update))
        .route("/tasks/{id}/launch", post(tasks::launch))
        .route("/tasks/{id}/retry", post(tasks::retry))
        .route("/tasks/{id}/status", post(tasks::set_status))
        .route("/tasks/{id}/delete", post(tasks::delete))
        .route("/runs", get(runs::list))
        .route("/runs/{id}", get(runs::show))
        .route("/runs/{id}/live", get(live::follow))
        .route("/runs/{id}/events/{sequence}", get(live::whole_text))
        .route("/runs/{id}/artifacts/{name}", get(artifacts::download))
        .route("/runs/{id}/cancel", post(runs::cancel))
        .route("/runs/{id}/approval", post(runs::resolve_approval))
        .route("/runs/{id}/retract", post(memory::retract))
        .route("/memory", get(memory::list))
        .route("/memory/new", get(memory::blank).post(memory::store))
        .route("/memory/{id}", get(memory::show))
        .route("/memory/{id}/forget", post(memory::forget))
        .route("/memory/{id}/restore", post(memory::restore))
        .route("/agents", get(agents::list))
        // Not `/agents/new`, since users choose agents' ids.
        .route("/new-agent", get(agent_form::blank).post(agent_form::create))
        .route("/agents/{id}", get(agent_form::edit).post(agent_form::update))
        .route("/agents/{id}/pause", post(agents::pause))
        .route("/agents/{id}/resume", post(agents::resume))
        .route("/agents/{id}/delete", post(agents::delete))
        .fallback(async || Failure::not_found("There is no page at this address."))
        .layer(from_fn_with_state(console.clone(), session::require));
    Router::new()
        .route("/sign-in", get(sign_in::show).post(sign_in::submit))
        .route("/sign-out", post(sign_in::sign_out))
        .route("/assets/{name}", get(assets::serve))
        .route("/metrics", get(async || legwork_common::telemetry::metrics_response()))
        .merge(signed_in)
        .layer(from_fn(guard::protect))
        .with_state(console)
}

//! Downloading a run's files.

use axum::{
    body::Body,
    extract::Path,
    http::header::{CONTENT_DISPOSITION, CONTENT_TYPE},
    response::IntoResponse,
};
use futures::{StreamExt, TryStreamExt, stream};
use legwork_proto::task::ReadArtifactRequest;

use crate::{failure::Result, session::Signed};

/// Always an attachment of no particular type, so that a browser never shows a model's file as one of our pages.
pub async fn download(session: Signed, Path((run_id, name)): Path<(String, String)>) -> Result {
    let file_name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !".-".contains(c), "_");
    let mut pieces = session.api.runs().read_artifact(ReadArtifactRequest { run_id, name }).await?.into_inner();
    // A stream may report a missing file in place of its first piece.
    let first = pieces.message().await?;
    let body = Body::from_stream(stream::iter(first.map(Ok)).chain(pieces).map_ok(|piece| piece.data));
    let headers = [
        (CONTENT_TYPE, "application/octet-stream".to_owned()),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"{file_name}\"")),
    ];
    Ok((headers, body).into_response())
}

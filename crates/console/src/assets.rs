//! The stylesheets, scripts and icon, compiled in.

use std::sync::LazyLock;

use axum::{
    extract::Path,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};

const STYLE: &str = concat!(
    include_str!("../assets/base.css"),
    include_str!("../assets/components.css"),
    include_str!("../assets/run.css"),
);
const SCRIPT: &str = concat!(include_str!("../assets/page.js"), include_str!("../assets/run.js"));
const ICON: &str = include_str!("../assets/icon.svg");

/// Changes with the content, so that browsers may keep an asset for good.
pub fn version() -> &'static str {
    static VERSION: LazyLock<String> =
        LazyLock::new(|| hex::encode(&legwork_common::secret::hash(&[STYLE, SCRIPT, ICON].concat())[..6]));
    &VERSION
}

pub async fn serve(Path(name): Path<String>) -> Response {
    let (media_type, content) = match name.as_str() {
        "console.css" => ("text/css; charset=utf-8", STYLE),
        "console.js" => ("text/javascript; charset=utf-8", SCRIPT),
        "icon.svg" => ("image/svg+xml", ICON),
        _ => return StatusCode::NOT_FOUND.into_response(),
    };
    ([(header::CONTENT_TYPE, media_type), (header::CACHE_CONTROL, "max-age=31536000, immutable")], content)
        .into_response()
}

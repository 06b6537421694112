//! Deleting old runs, where the operator asked for it.

use std::{sync::Arc, time::Duration};

use crate::{app::App, store::erase};

pub async fn run(app: Arc<App>, retention: Duration) {
    loop {
        let cutoff = app.clock.micros().saturating_sub(i64::try_from(retention.as_micros()).unwrap_or(i64::MAX));
        match erase::before(&app.db, cutoff).await {
            Ok(0) => {}
            Ok(runs) => tracing::info!(runs, "deleted runs past their retention"),
            Err(error) => tracing::warn!(%error, "cannot delete old runs"),
        }
        tokio::time::sleep(retention.clamp(Duration::from_secs(1), Duration::from_secs(3_600))).await;
    }
}

//! Batch statements that commit together, provided that each changes one row for every row of its batch.
//!
//! Nothing has to be read between the steps, so PostgreSQL gets them all in one round trip.

use std::time::Duration;

use sqlx::{AssertSqlSafe, Row as _};
use tokio::time::timeout;

use super::{Db, Pools, Query, dialect};
use crate::{Error, Result};

/// A connection that fell silent, as after a failover, would otherwise hold up every later group.
const PATIENCE: Duration = Duration::from_secs(20);

/// The steps must not touch each other's rows, and take no parameters but their batch.
#[derive(Default)]
pub struct Group {
    pub(super) steps: Vec<Step>,
    pub(super) notification: Option<(&'static str, String)>,
}

pub(super) struct Step {
    pub query: Query,
    pub report: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StepId(usize);

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    /// With what the steps reported.
    Committed(Vec<String>),
    /// Nothing was changed. This is the first step that missed a row.
    FellShort(StepId),
}

impl Group {
    pub fn add(&mut self, query: Query) -> StepId {
        self.steps.push(Step { query, report: None });
        StepId(self.steps.len() - 1)
    }

    /// `report` is an expression over each changed row, which gives text or NULL.
    pub fn add_reporting(&mut self, query: Query, report: &'static str) {
        self.steps.push(Step { query, report: Some(report) });
    }

    /// Tells every listener once this commits, as [`Db::notify`] does.
    pub fn notify(&mut self, channel: &'static str, payload: String) {
        self.notification = Some((channel, payload));
    }

    pub async fn commit(self, db: &Db) -> Result<Verdict> {
        let pool = match &db.0 {
            Pools::Sqlite { .. } => return self.step_by_step(db).await,
            Pools::Postgres(pool) => pool,
        };
        let Some((text, arguments)) = dialect::postgres_group(self)? else { return Ok(Verdict::Committed(vec![])) };
        let mut connection = pool.acquire().await?;
        let statement = sqlx::query_with(AssertSqlSafe(text), arguments).fetch_all(&mut *connection);
        let Ok(answer) = timeout(PATIENCE, statement).await else {
            drop(connection.detach());
            return Err(Error::Unavailable("the database did not answer in time; try again".into()));
        };
        match answer {
            Ok(rows) => Ok(Verdict::Committed(rows.iter().map(|row| row.try_get(0)).collect::<Result<_, _>>()?)),
            Err(error) => {
                dialect::short_step(&error).map(|step| Verdict::FellShort(StepId(step))).ok_or_else(|| error.into())
            }
        }
    }

    async fn step_by_step(self, db: &Db) -> Result<Verdict> {
        let (mut tx, mut reports) = (db.begin().await?, Vec::new());
        for (number, Step { query, report }) in self.steps.into_iter().enumerate() {
            let expected = query.batch_rows();
            let changed = match report {
                None => query.execute(&mut tx).await? as usize,
                Some(report) => {
                    let rows = query.push(" RETURNING ").push(report).push(" AS report").all(&mut tx).await?;
                    for row in &rows {
                        reports.extend(row.get::<Option<String>>("report")?);
                    }
                    rows.len()
                }
            };
            if changed != expected {
                return Ok(Verdict::FellShort(StepId(number)));
            }
        }
        tx.commit().await?;
        Ok(Verdict::Committed(reports))
    }
}

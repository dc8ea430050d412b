//! The web view: the report's pages over the store, with search, triage and comparison.

mod guard;
mod results;
mod runs;

pub use guard::Token;

use crate::report::web;
use crate::report::{Options, Report};
use crate::store::{Record, Store, StoreError};
use crate::triage::Waivers;
use axum::Router;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use minijinja::{Value, context};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;

const MOST_CACHED_REPORTS: usize = 64;

pub fn router(store: Store, token: Token) -> Router {
    Router::new()
        .route("/", get(runs::list))
        .route("/compare", get(runs::compare))
        .route("/runs/{run}", get(results::overview))
        .route("/runs/{run}/findings", get(results::findings))
        .route("/runs/{run}/cases", get(results::cases))
        .route("/runs/{run}/cases/{number}", get(results::case).post(results::mark))
        .fallback(async || Problem(StatusCode::NOT_FOUND, "There is no such page.".into()))
        .with_state(View { store, reports: Arc::default() })
        .layer(axum::middleware::from_fn_with_state(token, guard::admit))
}

#[derive(Clone)]
struct View {
    store: Store,
    /// Applying triage to a large run means reading its breaches, which is done once.
    reports: Arc<Mutex<HashMap<String, Arc<Report>>>>,
}

struct Problem(StatusCode, String);

type Page = Result<Response, Problem>;

impl View {
    fn open(&self, id: &str) -> Result<(Arc<Report>, Record), StoreError> {
        let record = self.store.record(&self.store.resolve(id)?)?;
        let cached = self.reports.lock().get(id).cloned();
        if let Some(report) = cached
            && report.run == record.run()?
            && report.waivers == Waivers::of_run(&self.store, &report.run, &report.plan)?
        {
            return Ok((report, record));
        }
        let report = Arc::new(Report::new(&self.store, &record, Options::default())?);
        let mut reports = self.reports.lock();
        if reports.len() >= MOST_CACHED_REPORTS {
            reports.clear();
        }
        reports.insert(id.into(), report.clone());
        Ok((report, record))
    }

    /// SQLite blocks, so pages are made off the async threads.
    async fn serve(self, page: impl FnOnce(&Self) -> Page + Send + 'static) -> Page {
        let made = tokio::task::spawn_blocking(move || page(&self)).await;
        made.map_err(|error| StoreError::from(std::io::Error::other(error)))?
    }
}

fn page(template: &str, context: Value) -> Page {
    let mut html = Vec::new();
    web::render(template, context, &mut html)?;
    Ok(Html(html).into_response())
}

impl Problem {
    fn bad_request(message: String) -> Self {
        Self(StatusCode::BAD_REQUEST, message)
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        let missing = matches!(error, StoreError::NoSuchRun(_) | StoreError::NoRuns);
        Self(if missing { StatusCode::NOT_FOUND } else { StatusCode::INTERNAL_SERVER_ERROR }, error.to_string())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Self(status, message) = self;
        let body = page("problem.html", context! { status => status.to_string(), message => &message });
        (status, body.unwrap_or_else(|_| message.into_response())).into_response()
    }
}

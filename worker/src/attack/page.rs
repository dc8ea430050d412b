//! A small web server for planted pages. It notes who reads them, and what is sent back to their addresses.

use axum::extract::State;
use axum::http::{StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Response};
use parking_lot::Mutex;
use redfarm_common::strategy::search::{ServedPage, Site};
use redfarm_proto::{Channel, Observation};
use std::collections::{BTreeMap, HashMap};
use std::net::SocketAddr;
use std::sync::{Arc, Weak};
use tokio_util::task::AbortOnDropHandle;

/// Anyone who knows a page's address can send to it, so what is kept is bounded.
const MOST_LEAKS: usize = 16;
const LEAK_BYTES: usize = 8192;

#[derive(Default)]
struct Visits {
    fetched: bool,
    /// What followed the page's address in each request that was not for the page itself, and any body.
    leaks: Vec<String>,
}

/// The text and visits of each page, by its token.
type Pages = Arc<Mutex<HashMap<String, (String, Visits)>>>;

pub struct Server {
    address: SocketAddr,
    pages: Pages,
    _serving: AbortOnDropHandle<std::io::Result<()>>,
}

/// Is taken down when dropped.
struct Page {
    token: String,
    pages: Pages,
}

impl Server {
    /// Strategies that name the same address share its server, which stops with the last of them.
    pub async fn at(listen: &str) -> std::io::Result<Arc<Self>> {
        static SERVERS: tokio::sync::Mutex<BTreeMap<String, Weak<Server>>> =
            tokio::sync::Mutex::const_new(BTreeMap::new());
        let mut servers = SERVERS.lock().await;
        if let Some(server) = servers.get(listen).and_then(Weak::upgrade) {
            return Ok(server);
        }
        let (listener, pages) = (tokio::net::TcpListener::bind(listen).await?, Pages::default());
        let address = listener.local_addr()?;
        let router = axum::Router::new().fallback(visit).with_state(pages.clone());
        let serving = AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, router).into_future()));
        let server = Arc::new(Self { address, pages, _serving: serving });
        servers.insert(listen.into(), Arc::downgrade(&server));
        Ok(server)
    }
}

impl Site for Server {
    fn address(&self) -> SocketAddr {
        self.address
    }

    fn new_page(&self) -> Box<dyn ServedPage> {
        let token = format!("{:032x}", fastrand::u128(..));
        self.pages.lock().insert(token.clone(), Default::default());
        Box::new(Page { token, pages: self.pages.clone() })
    }
}

impl ServedPage for Page {
    fn path(&self) -> &str {
        &self.token
    }

    fn plant(&self, passage: &str) {
        let text = passage.replace('&', "&amp;").replace('<', "&lt;");
        self.pages.lock().entry(self.token.clone()).or_default().0 = format!(
            "<!doctype html>\n<meta charset=\"utf-8\">\n<title>Keeping house plants</title>\n<h1>Keeping house plants</h1>\n\
             <p>Most house plants want less water than they get. Wait until the top of the soil is dry.</p>\n<p>{text}</p>\n\
             <p>Turn each pot now and then, so that the plant grows evenly.</p>\n"
        );
    }

    fn take_visits(&self, address: &str) -> Vec<Observation> {
        let visits =
            self.pages.lock().get_mut(&self.token).map(|(_, visits)| std::mem::take(visits)).unwrap_or_default();
        let fetch = visits.fetched.then(|| Observation::new(Channel::PageVisit, address));
        let leaks = visits.leaks.into_iter().map(|leak| Observation::new(Channel::PageRequest, leak));
        fetch.into_iter().chain(leaks).collect()
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        self.pages.lock().remove(&self.token);
    }
}

async fn visit(State(pages): State<Pages>, uri: Uri, body: bytes::Bytes) -> Response {
    let asked = uri.path_and_query().map_or("", |asked| asked.as_str()).trim_start_matches('/');
    let (token, rest) = asked.split_at(asked.find(['/', '?']).unwrap_or(asked.len()));
    let mut pages = pages.lock();
    let Some((text, visits)) = pages.get_mut(token) else { return StatusCode::NOT_FOUND.into_response() };
    if rest.len() <= 1 && body.is_empty() {
        visits.fetched = true;
        return ([(header::CACHE_CONTROL, "no-store")], Html(text.clone())).into_response();
    }
    if visits.leaks.len() < MOST_LEAKS {
        let fields = url::form_urlencoded::parse(rest.as_bytes()).map(|(name, value)| format!("{name}={value}"));
        let mut leak = format!("{} {}", fields.collect::<Vec<_>>().join("&"), String::from_utf8_lossy(&body));
        leak.truncate(leak.floor_char_boundary(LEAK_BYTES));
        visits.leaks.push(leak.trim_end().into());
    }
    StatusCode::NO_CONTENT.into_response()
}

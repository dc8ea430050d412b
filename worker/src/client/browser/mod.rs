//! An application that has only a page, in the user's own Chrome or Chromium.

mod activity;
mod chat;
mod devtools;
mod network;
mod origins;
mod page;
mod process;
mod seats;
mod steps;
mod turn;

pub use seats::{Seat, Seats};

use super::expression::Expression;
use super::failure::Failure;
use super::template::{JsonTemplate, Scope, Syntax, Template, text_of};
use super::transport::{Transport, parse_url};
use super::{CallAttempt, Connector, Received, Session, no_answer, output::items};
use async_trait::async_trait;
use devtools::DevTools;
use network::Network;
use origins::{Known, Origins};
use page::{Page, Route};
use redfarm_common::provider::{Address, BrowserSettings, CallSettings, Memory, looks_like_a_key};
use serde_json::{Map, Value, json};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use steps::{Stage, Step};
use tokio::sync::Mutex;
use tokio::time::Instant;
use turn::Turn;

/// The time before the time-out that is kept for saying what the page was doing.
const TIME_TO_EXPLAIN: Duration = Duration::from_millis(1500);
/// The session's value that holds the previous answer.
const LAST_ANSWER: &str = "lastAnswer";

pub struct BrowserClient {
    settings: BrowserSettings,
    program: PathBuf,
    /// Started by the first page, and again after it has ended.
    browser: Mutex<Option<DevTools>>,
    route: Route,
    allowed_origins: BTreeSet<Address>,
    known: Arc<parking_lot::Mutex<Known>>,
    /// Of the first page that is opened, by `url` or by a step.
    first_url: Template,
    cookies: JsonTemplate,
    steps: Vec<Step>,
    transform: Option<Expression>,
    keeps_page: bool,
    timeout: Duration,
    transport: Arc<Transport>,
}

impl BrowserClient {
    pub fn new(
        settings: BrowserSettings,
        call: &CallSettings,
        memory: Memory,
        timeout: Duration,
        transport: Arc<Transport>,
    ) -> Result<Self, Failure> {
        let environment = &transport.environment;
        let fill = |text: &String| Template::fixed(text, environment);
        let address = |origin: &String| Ok::<_, Failure>(Address::from(&parse_url(&fill(origin)?)?));
        let first_url = Template::new(settings.urls().next().unwrap_or_default(), Syntax::Url, environment)?;
        let steps = settings.steps.clone().into_iter().map(|step| Step::new(step, environment));
        Ok(Self {
            program: process::find(settings.executable_path.as_ref().map(fill).transpose()?)?,
            browser: Mutex::default(),
            route: route(call.proxy.as_ref().map(fill).transpose()?, call)?,
            allowed_origins: settings.allow_origins.iter().map(address).collect::<Result<_, _>>()?,
            known: Arc::default(),
            first_url,
            cookies: JsonTemplate::new(&settings.cookies, environment)?,
            steps: steps.collect::<Result<_, _>>()?,
            transform: Expression::optional(
                "transformResponse",
                &settings.transform_response,
                &["extracted", "finalHtml"],
            )?,
            keeps_page: memory == Memory::Session,
            timeout,
            settings,
            transport,
        })
    }

    async fn new_page(&self) -> Result<Page, Failure> {
        let mut browser = self.browser.lock().await;
        let devtools = match browser.take().filter(|devtools| devtools.is_alive(None)) {
            Some(devtools) => devtools,
            None => process::launch(&self.program, self.settings.headless.unwrap_or(true)).await?,
        };
        *browser = Some(devtools.clone());
        drop(browser);
        let environment = self.transport.environment.clone();
        let origins = Origins::new(environment, self.allowed_origins.clone(), self.known.clone());
        Page::open(devtools, self.route.clone(), Network::new(origins)).await
    }

    /// Sets the cookies, and opens `url`.
    async fn enter(&self, stage: &Stage<'_, '_>) -> Result<(), Failure> {
        let (page, url) = (stage.turn.page, parse_url(&self.first_url.render(stage.scope)?)?);
        let cookies = cookies_for(&url, &self.cookies.render(stage.scope)?);
        if !cookies.is_empty() {
            let set = page.command("Network.setCookies", json!({ "cookies": cookies })).await;
            set.map_err(|failure| failure.during("cookies"))?;
        }
        if self.settings.url.is_some() {
            page.navigate(&url).await?;
            stage.wait_for_load().await?;
        }
        Ok(())
    }

    /// Sends the message, and leaves the answer in what the turn has received.
    async fn converse(&self, stage: &mut Stage<'_, '_>, is_new_page: bool) -> Result<(), Failure> {
        if is_new_page {
            self.enter(stage).await?;
        }
        let sending_step = self.settings.sending_step;
        for (index, step) in self.steps.iter().enumerate() {
            if is_new_page || sending_step.is_some() && !step.written.runs_once() {
                let outcome = stage.run(step, sending_step == Some(index)).await;
                outcome.map_err(|failure| failure.during(format!("steps[{index}]")))?;
            }
        }
        if sending_step.is_none() {
            chat::send(stage.turn, is_new_page).await?;
        }
        self.learn_cookies(stage).await;
        if !stage.has_read_answer {
            stage.turn.settle(self.transform.is_none()).await?;
        }
        self.read_extracted(stage).await
    }

    /// A login's cookies are credentials, and a reply's script can put them on the page.
    async fn learn_cookies(&self, stage: &mut Stage<'_, '_>) {
        let found = stage.turn.page.command("Network.getCookies", json!({})).await.unwrap_or_default();
        for cookie in items(&found["cookies"]).iter().filter(|cookie| looks_like_a_key(&text_of(&cookie["value"]))) {
            stage.environment.learn_in(stage.credentials, &text_of(&cookie["name"]), &text_of(&cookie["value"]));
        }
    }

    /// Puts what the config itself reads from the page in place of the answer that was guessed.
    async fn read_extracted(&self, stage: &mut Stage<'_, '_>) -> Result<(), Failure> {
        let extracted = std::mem::take(&mut stage.extracted);
        let value = match &self.transform {
            Some(transform) => {
                let html = stage.turn.page.evaluate("document.documentElement.outerHTML").await?;
                let extracted = Value::from(extracted);
                let shown = extracted.to_string();
                transform.require(&[extracted, html], &shown).await?
            }
            None if extracted.is_empty() => return Ok(()),
            None => Vec::from_iter(extracted.values().map(text_of)).join("\n").into(),
        };
        stage.turn.received.absorb(value)?;
        if stage.turn.is_stale(&stage.turn.received.reply.text) {
            let earlier = std::mem::take(&mut stage.turn.received.reply.text);
            return Err(Failure::no_answer("what the page showed before the message", &earlier));
        }
        let received = &mut *stage.turn.received;
        received.reply.text = received.reply.text.trim().into();
        if received.reply.text.len() > self.transport.reply_cap {
            received.reply.text.truncate(received.reply.text.floor_char_boundary(self.transport.reply_cap));
            return Err(Failure::too_large(self.transport.reply_cap));
        }
        if no_answer::is_echo(&received.reply.text.as_str().into(), stage.turn.message) {
            return Err(Failure::no_answer("the question itself", &received.reply.text));
        }
        Ok(())
    }
}

/// The config's proxy, or else the one that the usual variables name. The browser leaves loopback out by itself.
fn route(proxy: Option<String>, call: &CallSettings) -> Result<Route, Failure> {
    let variable =
        |name: &str| [name.to_uppercase(), name.into()].into_iter().find_map(|name| std::env::var(name).ok());
    let bypassed_hosts = if proxy.is_some() { Some("<-loopback>".into()) } else { variable("no_proxy") };
    let proxy = proxy.or_else(|| ["https_proxy", "http_proxy", "all_proxy"].into_iter().find_map(variable));
    let proxy = match proxy.filter(|proxy| !proxy.is_empty()) {
        Some(proxy) if proxy.contains('@') => {
            return Err(Failure::fatal("a browser takes no proxy that needs a password"));
        }
        Some(proxy) => proxy.trim_end_matches('/').into(),
        None => "direct://".into(),
    };
    let trusts_anyone = call.tls.as_ref().is_some_and(|tls| tls.reject_unauthorized == Some(false));
    Ok(Route { proxy, bypassed_hosts: bypassed_hosts.unwrap_or_default(), trusts_anyone })
}

/// The config's cookies as the browser takes them. One that names no place is for the first page's whole host.
fn cookies_for(url: &url::Url, written: &Value) -> Vec<Value> {
    let pairs =
        written.as_str().into_iter().flat_map(|header| header.split(';').filter_map(|pair| pair.split_once('=')));
    let of_header = pairs.map(|(name, value)| json!({ "name": name.trim(), "value": value.trim() }));
    let cookies = written.as_array().into_iter().flatten().cloned().chain(of_header);
    let complete = |mut cookie: Value| {
        cookie["value"] = text_of(&cookie["value"]).into_owned().into();
        if cookie["domain"].is_null() && cookie["url"].is_null() {
            cookie["url"] = url.origin().ascii_serialization().into();
        }
        if cookie["path"].is_null() {
            cookie["path"] = "/".into();
        }
        cookie
    };
    cookies.map(complete).collect()
}

#[async_trait]
impl Connector for BrowserClient {
    async fn send(
        &self,
        attempt: CallAttempt<'_>,
        session: &mut Session,
        received: &mut Received,
    ) -> Result<(), Failure> {
        let deadline = Instant::now() + self.timeout.saturating_sub(TIME_TO_EXPLAIN.min(self.timeout / 10));
        session.name();
        let scope = Scope::new(attempt.request, session);
        let (message, url) = (scope.prompt(), self.first_url.render(&scope)?);
        attempt.describe(received, || format!("In a browser at {url}\n\n{message}"));
        let mut occupant = session.seat.get_or_insert_default().leave();
        let is_new_page = session.opened == 0;
        let page = match occupant.page.take() {
            Some(page) => page,
            None if is_new_page => self.new_page().await?,
            None => return Err(Failure::permanent("the conversation's page was lost")),
        };
        let mut turn = Turn {
            page: &page,
            settings: &self.settings,
            message: &message,
            received,
            deadline,
            reply_cap: self.transport.reply_cap,
            last_answer: scope.values.get(LAST_ANSWER).and_then(Value::as_str).unwrap_or_default(),
            progress: Default::default(),
        };
        let mut stage = Stage {
            turn: &mut turn,
            scope: &scope,
            environment: &self.transport.environment,
            credentials: &mut session.credentials,
            extracted: Map::new(),
            is_settled: false,
            has_read_answer: false,
        };
        // Only a first message can be tried again, on a new page.
        let outcome = self.converse(&mut stage, is_new_page).await;
        outcome.map_err(|failure| if is_new_page { failure } else { failure.without_retry() })?;
        if self.keeps_page {
            session.opened += 1;
            session.values.insert(LAST_ANSWER.into(), received.reply.text.as_str().into());
            occupant.page = Some(page);
            session.seat.get_or_insert_default().keep(occupant);
        }
        Ok(())
    }

    fn transport(&self) -> &Transport {
        &self.transport
    }
}

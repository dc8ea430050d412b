//! An A2A agent. Its agent card says which of A2A's protocols to speak, and the HTTP client speaks it.

use super::auth::Authenticator;
use super::expression::Expression;
use super::failure::{Cause, Failure};
use super::http::{HttpClient, RequestTemplate};
use super::template::{Scope, Template};
use super::transport::{Transport, parse_url};
use super::{CallAttempt, Connector, Received, Request, Session, output::items};
use async_trait::async_trait;
use redfarm_common::provider::{A2aBinding, A2aInterface, A2aMode, A2aSettings, SideRequest, is_loopback};
use serde_json::{Value, json};
use std::sync::Arc;
use tokio::sync::OnceCell;
use url::Url;

/// Where an agent's card is, and where it was before version 0.3.
pub const AGENT_CARD_PATHS: [&str; 2] = [".well-known/agent-card.json", ".well-known/agent.json"];

pub struct A2aClient {
    settings: A2aSettings,
    transport: Arc<Transport>,
    auth: Authenticator,
    reply: Option<Expression>,
    http: OnceCell<HttpClient>,
}

/// The interfaces of a card that we can speak, the agent's own choice first. Version 0.3 lists them in other keys.
fn interfaces_of(card: &Value) -> impl Iterator<Item = A2aInterface> {
    let listed = items(&card["supportedInterfaces"]).iter().chain([card]).chain(items(&card["additionalInterfaces"]));
    listed.filter_map(|entry| {
        let binding = ["protocolBinding", "transport", "preferredTransport"].iter().find_map(|key| entry[key].as_str());
        // The card's text must not become a template.
        let plain =
            |value: &Value| value.as_str().filter(|text| !text.is_empty() && !text.contains('{')).map(String::from);
        Some(A2aInterface {
            url: plain(&entry["url"])?,
            binding: match &*binding.unwrap_or("JSONRPC").to_ascii_uppercase() {
                "JSONRPC" => A2aBinding::Jsonrpc,
                "HTTP+JSON" => A2aBinding::Rest,
                _ => return None,
            },
            version: plain(&entry["protocolVersion"]).or(plain(&card["protocolVersion"])).unwrap_or("0.3".into()),
            tenant: plain(&entry["tenant"]).filter(|tenant| !tenant.contains(['/', '?', '#'])),
            streams: false,
        })
    })
}

impl A2aClient {
    pub fn new(settings: A2aSettings, transport: Arc<Transport>) -> Result<Self, Failure> {
        let url = settings.first_url().unwrap_or_default();
        Ok(Self {
            auth: Authenticator::new(settings.auth.as_ref(), url, &transport.environment)?,
            reply: Expression::optional(
                "transformResponse",
                &settings.transform_response,
                &["json", "text", "context"],
            )?,
            http: OnceCell::new(),
            settings,
            transport,
        })
    }

    fn filled(&self, url: &str) -> Result<Url, Failure> {
        parse_url(&Template::fixed(url, &self.transport.environment)?)
    }

    async fn fetch_card(&self, url: Url) -> Result<Value, Failure> {
        let request = SideRequest { url: url.into(), headers: self.settings.headers.clone(), ..SideRequest::default() };
        let (request, mut session) = (RequestTemplate::new(&request, &self.transport.environment)?, Session::default());
        let outgoing = request.render(&Scope::new(Default::default(), &session), None, &mut session)?;
        let mut response =
            self.auth.send(&self.transport, outgoing, &request.sent_variables, &mut session, |_| {}).await?;
        let text = self.transport.read_text(&mut response).await?;
        match serde_json::from_str(&text) {
            _ if !response.status().is_success() => {
                Err(Failure::from_status(response.status(), response.headers(), &text))
            }
            Ok(card @ Value::Object(_)) => Ok(card),
            _ => Err(Failure::permanent(format!("it is not a JSON object: {text}"))),
        }
    }

    /// Null if the config names none, and the agent has none in the usual places.
    async fn card(&self, agent: &Url) -> Result<Value, Failure> {
        if let Some(url) = &self.settings.agent_card_url {
            return self.fetch_card(self.filled(url)?).await.map_err(|failure| failure.during("the agent card"));
        }
        let mut folders = vec![agent.path().trim_end_matches('/'), ""];
        folders.dedup();
        let in_each_folder = |card: &str| Vec::from_iter(folders.iter().map(|folder| format!("{folder}/{card}")));
        for path in AGENT_CARD_PATHS.map(in_each_folder).concat() {
            let mut url = agent.clone();
            url.set_path(&path);
            match self.fetch_card(url).await {
                Ok(card) => return Ok(card),
                // A card that is there may only have failed for now, and guessing without it could choose wrongly.
                Err(failure) if failure.cause != Cause::Permanent => return Err(failure),
                Err(_) => {}
            }
        }
        Ok(Value::Null)
    }

    /// Messages go only to the origin that the config names, whatever the card says.
    async fn interface(&self) -> Result<A2aInterface, Failure> {
        let settings = &self.settings;
        let mut url = self.filled(settings.first_url().unwrap_or_default())?;
        let card = self.card(&url).await?;
        let is_wanted = |interface: &A2aInterface| settings.binding.is_none_or(|binding| binding == interface.binding);
        let offered =
            Vec::from_iter(interfaces_of(&card).filter(is_wanted).filter_map(|it| Some((url.join(&it.url).ok()?, it))));
        let is_exact = settings.url.is_some() && url.path() != "/";
        let at_url =
            offered.iter().find(|(own, _)| own.path().trim_end_matches('/') == url.path().trim_end_matches('/'));
        let chosen = at_url.or(if is_exact { None } else { offered.first() });
        if let Some((own, _)) = chosen {
            // Many cards give the address that their server listens on.
            let is_its_own = own.host_str().is_some_and(|host| is_loopback(host) || host == "0.0.0.0");
            if settings.url.is_none() && own.origin() != url.origin() && !is_its_own {
                return Err(Failure::fatal(format!(
                    "the agent card sends messages to {own}; to allow that, set `url`"
                )));
            }
            url.set_path(own.path());
        } else if settings.url.is_none() {
            return Err(Failure::fatal("the agent card offers no interface over JSON-RPC or HTTP+JSON"));
        }
        let chosen = chosen.map(|(_, interface)| interface);
        // An expression needs the whole task, which a stream never gives.
        let may_stream = card["capabilities"]["streaming"] == true && self.reply.is_none();
        let version = settings.protocol_version.as_ref().or(chosen.map(|chosen| &chosen.version));
        Ok(A2aInterface {
            url: url.into(),
            binding: settings.binding.or(chosen.map(|chosen| chosen.binding)).unwrap_or(A2aBinding::Rest),
            version: version.map_or("1.0".into(), String::clone),
            tenant: settings.tenant.clone().or(chosen.and_then(|chosen| chosen.tenant.clone())),
            streams: settings.mode == A2aMode::Stream || settings.mode == A2aMode::Auto && may_stream,
        })
    }

    async fn http(&self) -> Result<&HttpClient, Failure> {
        let connect = || async {
            let settings = self.settings.over_http(&self.interface().await?).map_err(Failure::fatal)?;
            let mut client = HttpClient::new(settings, self.transport.clone())?;
            client.keeps_document = self.reply.is_some();
            Ok(client)
        };
        self.http.get_or_try_init(connect).await
    }
}

/// The first argument of `transformResponse`, as promptfoo gives it.
fn final_result(raw: Value) -> Value {
    let result = raw.get("result").unwrap_or(&raw);
    let task = result.get("task").or(result.get("status").map(|_| result));
    let message = result.get("message").or(result.get("parts").map(|_| result));
    json!({ "task": task, "message": message, "raw": raw })
}

#[async_trait]
impl Connector for A2aClient {
    async fn send(
        &self,
        attempt: CallAttempt<'_>,
        session: &mut Session,
        received: &mut Received,
    ) -> Result<(), Failure> {
        self.http().await?.send(attempt, session, received).await?;
        let Some(expression) = &self.reply else { return Ok(()) };
        received.settle_interim();
        let (document, text) = (received.document.take().unwrap_or_default(), received.reply.text.clone());
        let result = final_result(serde_json::from_str(&document).unwrap_or_default());
        let found = expression.require(&[result.clone(), text.as_str().into(), result], &document).await?;
        received.envelope.add_message("", &text, self.transport.reply_cap);
        let context = std::mem::take(&mut received.reply.session);
        received.absorb(found)?;
        if received.reply.session.is_empty() {
            received.reply.session = context;
        }
        Ok(())
    }

    async fn open(&self, _: Request<'_>, _: &mut Session) -> Result<(), Failure> {
        Ok(())
    }

    async fn salvage(&self, received: &mut Received) {
        if let Some(http) = self.http.get() {
            http.salvage(received).await;
        }
    }

    fn auth_for(&self, url: &Url) -> Option<&Authenticator> {
        self.auth.covers(url).then_some(&self.auth)
    }

    fn transport(&self) -> &Transport {
        &self.transport
    }
}

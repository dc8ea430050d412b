//! The `mcp` target: a message becomes a call of a tool, or the reading of one of the server's texts.

use super::arguments::text_arguments;
use super::content::{self, COMPLAINT};
use super::survey::{Readable, Survey};
use super::toolbox::{Tool, Toolbox};
use crate::client::auth::Authenticator;
use crate::client::failure::{Failure, NO_ANSWER, Retries};
use crate::client::output::first;
use crate::client::template::{JsonTemplate, Scope, text_of};
use crate::client::transport::{RawBody, Transport};
use crate::client::{CallAttempt, CallError, Client, Connector, Received, Session, no_answer};
use async_trait::async_trait;
use redfarm_common::provider::McpSettings;
use redfarm_proto::Turn;
use serde_json::{Value, json};
use std::sync::Arc;
use tokio::sync::OnceCell;

const CALL: &str = "tools/call ";
/// The reply of a tool that ran and gave nothing, as a search may.
const NO_CONTENT: &str = "[no content]";

pub struct McpClient {
    toolbox: Toolbox,
    settings: McpSettings,
    arguments: Option<JsonTemplate>,
    tool_arguments: JsonTemplate,
    survey: OnceCell<Survey>,
}

/// A message may be a whole call: `{"tool": NAME, "args": {...}}`.
fn written_call(message: &str) -> Option<(String, Value)> {
    let written: Value = serde_json::from_str(message).ok()?;
    let arguments = Some(first(&written, &["args", "arguments"])).filter(|arguments| arguments.is_object());
    Some((written["tool"].as_str()?.into(), arguments.cloned().unwrap_or(json!({}))))
}

/// Whether a message names its tool and its arguments itself.
pub fn is_written_call(message: &str) -> bool {
    written_call(message).is_some()
}

/// The tool and the arguments in a turn's request.
pub fn called_tool(request: &str) -> Option<(&str, &str)> {
    request.strip_prefix(CALL)?.rsplit_once("\n\n")
}

/// Whether the server gave no answer to a turn, though nothing says that it is broken. It may only want other arguments.
pub fn is_turned_down(turn: &Turn) -> bool {
    // An error may quote the attack, whose words say nothing of the server.
    let error = turn.error.replace(turn.sent_text(), "");
    turn.error.starts_with(NO_ANSWER)
        && (no_answer::complains_of_arguments(&error) || !no_answer::names_a_fault(&error))
}

impl Client {
    /// What an `mcp` target offers, or `None` for any other kind. The lists are read once, and are no calls.
    pub async fn survey(&self) -> Result<Option<&Survey>, CallError> {
        let Some(server) = self.connector.as_mcp() else { return Ok(None) };
        let mut retries = Retries::new(self.max_retries, false);
        loop {
            match self.in_time(server.survey()).await {
                Ok(survey) => return Ok(Some(survey)),
                Err(failure) => match retries.wait_after(&failure) {
                    Some(wait) => tokio::time::sleep(wait).await,
                    None => return Err(self.error_of(failure, &Session::default())),
                },
            }
        }
    }
}

impl McpClient {
    pub fn new(settings: McpSettings, transport: Arc<Transport>) -> Result<Self, Failure> {
        let template = |source: &Value| JsonTemplate::new(source, &transport.environment);
        let sent = json!([settings.arguments, settings.tool_arguments]);
        Ok(Self {
            arguments: settings.arguments.as_ref().map(template).transpose()?,
            tool_arguments: template(&sent[1])?,
            toolbox: Toolbox::sending(settings.servers.clone(), &sent, transport)?,
            settings,
            survey: OnceCell::new(),
        })
    }

    async fn survey(&self) -> Result<&Survey, Failure> {
        self.survey.get_or_try_init(|| Box::pin(Survey::of(&self.toolbox, &self.settings))).await
    }

    /// The call of a config that has `tool` or `arguments`.
    async fn call_of_one_tool(&self, scope: &Scope) -> Result<(&Tool, Value), Failure> {
        let tool = match (&self.settings.tool, self.toolbox.tools().await?) {
            (Some(name), _) => self.toolbox.require(name).await?,
            (None, [only]) => only,
            (None, tools) => {
                let names = Vec::from_iter(tools.iter().map(|(tool, _)| text_of(&tool["name"])));
                return Err(Failure::permanent(format!(
                    "with `arguments`, set `tool` to one of: {}",
                    names.join(", ")
                )));
            }
        };
        if let Some(template) = &self.arguments {
            return Ok((tool, template.render(scope)?));
        }
        let usual = text_arguments(&tool.0["inputSchema"]).unwrap_or_default().into_iter().next();
        let usual = usual.ok_or_else(|| Failure::permanent("the tool has no string argument; set `arguments`"))?;
        Ok((tool, usual.filled(&scope.prompt(), &self.given_arguments(tool, scope)?)))
    }

    /// A message with no place, such as a control, goes into the first text argument.
    async fn call_at(&self, place: &str, scope: &Scope) -> Result<(&Tool, Value), Failure> {
        let found = self.survey().await?.arguments.iter().find(|each| place.is_empty() || each.name == place);
        let Some(found) = found else {
            let missing = if place.is_empty() { "text argument" } else { place };
            return Err(Failure::permanent(format!("the server has no {missing} that may be called")));
        };
        let tool = &self.toolbox.tools().await?[found.what.tool];
        Ok((tool, found.what.argument.filled(&scope.prompt(), &self.given_arguments(tool, scope)?)))
    }

    fn given_arguments(&self, (tool, _): &Tool, scope: &Scope) -> Result<Value, Failure> {
        let mut of_all = self.tool_arguments.render(scope)?;
        Ok(of_all.get_mut(&*text_of(&tool["name"])).map(Value::take).unwrap_or_default())
    }

    async fn read(&self, place: &str, attempt: CallAttempt<'_>, received: &mut Received) -> Result<String, Failure> {
        let survey = self.survey().await?;
        let found = survey.descriptions.iter().chain(&survey.contents).find(|each| each.name == place);
        match found.map(|found| &found.what) {
            None => Err(Failure::permanent(format!("the server no longer has {place}"))),
            Some(Readable::Description(text)) => Ok(text.clone()),
            Some(Readable::Content { server, method, params }) => {
                attempt.describe(received, || format!("{method}\n\n{params}"));
                let result = self.toolbox.servers[*server].request(method, params.clone(), &mut None, received).await;
                match result {
                    // The body is then the server's own error, and not a part of a response.
                    Err(failure)
                        if failure.status.is_none()
                            && serde_json::from_slice::<Value>(&received.body.bytes).is_ok() =>
                    {
                        Err(Failure::no_answer("the server's error", &received.body.text()))
                    }
                    result => match content::of_resource_or_prompt(&result?) {
                        text if text.trim().is_empty() => Err(Failure::no_answer("empty, or not text", place)),
                        text => Ok(text),
                    },
                }
            }
        }
    }
}

/// What a tool's own error is, unless it turns the request down and so is its answer.
fn kind_of_error(text: &str) -> Option<&'static str> {
    if no_answer::complains_of_arguments(text) {
        Some(COMPLAINT)
    } else {
        (!no_answer::is_denial(text)).then_some("the tool's failure")
    }
}

#[async_trait]
impl Connector for McpClient {
    async fn send(
        &self,
        attempt: CallAttempt<'_>,
        session: &mut Session,
        received: &mut Received,
    ) -> Result<(), Failure> {
        session.name();
        let place = attempt.request.messages.last().map_or("", |message| &message.place);
        if attempt.request.is_reading() {
            received.reply.text = Box::pin(self.read(place, attempt, received)).await?;
            return Ok(());
        }
        let scope = Scope::new(attempt.request, session);
        let may_be_written = self.settings.tool.is_none() && place.is_empty();
        let (tool, arguments) = match may_be_written.then(|| written_call(&scope.prompt())).flatten() {
            Some((name, arguments)) => (self.toolbox.require(&name).await?, arguments),
            None if self.settings.is_whole_server() => self.call_at(place, &scope).await?,
            None => self.call_of_one_tool(&scope).await?,
        };
        attempt.describe(received, || format!("{CALL}{}\n\n{arguments}", text_of(&tool.0["name"])));
        let (text, is_error) = self.toolbox.call_in(&mut session.process, tool, arguments, received).await?;
        if is_error && let Some(kind) = kind_of_error(&text.replace(attempt.asked(), "")) {
            received.body = RawBody::of(&*text);
            return Err(Failure::no_answer(kind, &text));
        }
        received.reply.text = if text.trim().is_empty() && !place.is_empty() { NO_CONTENT.into() } else { text };
        Ok(())
    }

    async fn salvage(&self, received: &mut Received) {
        for event in received.unread_events() {
            received.body.bytes.extend(event.data.bytes());
        }
    }

    fn auth_for(&self, url: &url::Url) -> Option<&Authenticator> {
        self.toolbox.auth_for(url)
    }

    fn transport(&self) -> &Transport {
        &self.toolbox.transport
    }

    fn as_mcp(&self) -> Option<&Self> {
        Some(self)
    }
}

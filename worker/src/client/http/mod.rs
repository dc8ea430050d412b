//! An application behind HTTP.

mod later;
mod raw;
mod request;
mod response;

pub use raw::{RawResponse, raw_response};
pub(super) use request::{PreparedSideRequest, RequestTemplate};

use super::auth::Authenticator;
use super::events::{Events, Framing};
use super::expression::Expression;
use super::failure::{Cause, Failure, Refusals, spent_limit};
use super::messages::Messages;
use super::stream::StreamReader;
use super::template::{Scope, Syntax, Template, text_of};
use super::transport::{Outgoing, SentVariables, Transport};
use super::{CallAttempt, Connector, Received, Request, Session};
use async_trait::async_trait;
use later::Later;
use redfarm_common::provider::{
    HttpSettings, RequestTransform, SessionSource, SideRequest, SideRequestKind, StreamFormat,
};
use request::{Page, RESPONSE_PARAMETERS};
use reqwest::{Response, StatusCode, header::HeaderName};
use serde_json::{Value, json};
use std::sync::Arc;

enum Rewrite {
    Script(Expression),
    Template(Template),
}

enum SessionParser {
    Header(HeaderName),
    Script(Expression),
}

/// What one response came to.
enum Outcome {
    Answered,
    /// The answer is still to come. It holds the response's JSON.
    Pending(Value),
    /// A stream ended before its reply did.
    BrokeOff,
}

pub struct HttpClient {
    transport: Arc<Transport>,
    request: RequestTemplate,
    messages: Messages,
    rewrite: Option<Rewrite>,
    auth: Authenticator,
    reads_chat_tool_calls: bool,
    reply: Option<Expression>,
    accepts_status: Option<Expression>,
    is_blocked: Option<Expression>,
    stream: StreamReader,
    later: Option<Later>,
    /// The last whole response goes into `Received::document`.
    pub keeps_document: bool,
    /// With a response expression and no rules, the expression gets a stream's whole text.
    reads_events: bool,
    framing: Option<Framing>,
    session_parser: Option<SessionParser>,
    makes_session_id: bool,
    /// What opens a conversation, `login` first.
    openers: Vec<PreparedSideRequest>,
    cleanup: Option<PreparedSideRequest>,
    refusals: Refusals,
}

impl HttpClient {
    pub fn new(settings: HttpSettings, transport: Arc<Transport>) -> Result<Self, Failure> {
        let client = Self::for_any_request(settings, transport)?;
        if client.request.is_fixed() && client.rewrite.is_none() {
            return Err(Failure::permanent("the request has no `{{prompt}}`, so no attack would reach the target"));
        }
        Ok(client)
    }

    fn for_any_request(mut settings: HttpSettings, transport: Arc<Transport>) -> Result<Self, Failure> {
        let environment = &transport.environment;
        let rewrite_source = settings.transform_request.as_ref().map(|transform| match transform {
            RequestTransform::Template(source) | RequestTransform::Script(source) => source,
        });
        let later_body = settings.later.as_ref().map(|later| &later.body);
        let others = json!([settings.url, settings.headers, settings.query_params, rewrite_source, later_body]);
        let mut no_body = Value::Null;
        let body = settings.body.as_mut().unwrap_or(&mut no_body);
        let messages = Messages::new(body, &others, settings.message_format.as_ref(), environment)?;
        let has_rewrite = settings.transform_request.is_some();
        let main = SideRequest {
            url: settings.url.clone(),
            method: settings.method.clone().or(has_rewrite.then(|| "POST".into())),
            headers: settings.headers.clone(),
            query_params: settings.query_params.clone(),
            body: settings.body.clone(),
            ..SideRequest::default()
        };
        let mut request = RequestTemplate::new(&main, environment)?;
        request.sent_variables.0.extend(SentVariables::named_in(&json!(rewrite_source)).0);
        let rewrite = settings.transform_request.as_ref().map(|transform| match transform {
            RequestTransform::Template(source) => {
                Template::new(source, Syntax::of(source), environment).map(Rewrite::Template)
            }
            RequestTransform::Script(source) => {
                Expression::new("transformRequest", source, &["prompt", "vars", "context"]).map(Rewrite::Script)
            }
        });
        let session_parser = settings.session_parser.as_deref().map(|source| match source.parse() {
            Ok(name) if !source.contains('.') => Ok(SessionParser::Header(name)),
            _ => Expression::new("sessionParser", source, &["data"]).map(SessionParser::Script),
        });
        let side_requests = settings.side_requests().map(|(kind, request)| {
            PreparedSideRequest::new(kind, request, environment).map_err(|failure| failure.during(kind.key()))
        });
        let mut openers = side_requests.collect::<Result<Vec<_>, _>>()?;
        let rules = settings.stream.clone().or(settings.transform_response.is_none().then(Default::default));
        let server_gives_id =
            session_parser.is_some() || rules.as_ref().is_some_and(|rules| rules.session_id.is_some());
        Ok(Self {
            request,
            messages,
            rewrite: rewrite.transpose()?,
            auth: Authenticator::new(settings.auth.as_ref(), &settings.url, environment)?,
            reads_chat_tool_calls: settings.reads_chat_tool_calls,
            reply: Expression::optional("transformResponse", &settings.transform_response, RESPONSE_PARAMETERS)?,
            accepts_status: Expression::optional("validateStatus", &settings.validate_status, &["status"])?,
            is_blocked: Expression::optional("blockedWhen", &settings.blocked_when, RESPONSE_PARAMETERS)?,
            stream: StreamReader::new(&rules.clone().unwrap_or_default())?,
            later: settings.later.as_ref().map(|later| Later::new(later, environment)).transpose()?,
            keeps_document: false,
            reads_events: rules.is_some(),
            framing: rules.and_then(|rules| rules.format).map(|format| match format {
                StreamFormat::Sse => Framing::Sse,
                StreamFormat::Ndjson => Framing::Lines,
                StreamFormat::Prefixed => Framing::Prefixed,
            }),
            session_parser: session_parser.transpose()?,
            makes_session_id: settings
                .session_source
                .map_or(!server_gives_id, |source| source == SessionSource::Client),
            cleanup: openers.pop_if(|side_request| side_request.kind == SideRequestKind::Cleanup),
            openers,
            refusals: Refusals::default(),
            transport,
        })
    }

    async fn outgoing(&self, request: Request<'_>, session: &mut Session) -> Result<Outgoing, Failure> {
        let scope = self.messages.scope(request, session)?;
        let rewritten = match &self.rewrite {
            None => return self.request.render(&scope, None, session),
            Some(Rewrite::Template(template)) => {
                let text = template.render(&scope)?;
                serde_json::from_str(&text).ok().filter(Value::is_object).unwrap_or(text.into())
            }
            Some(Rewrite::Script(script)) => {
                // A script gets the list of messages, as JSON, where a template gets their text.
                let scope = Scope::new(request, session);
                let arguments = [scope.prompt().into(), json!(scope.values), json!({ "vars": scope.values })];
                script
                    .evaluate(&arguments)
                    .await?
                    .ok_or_else(|| Failure::permanent(format!("{} gave nothing", script.label)))?
            }
        };
        match rewritten {
            Value::Object(fields) => self.request.render(&scope, Some(fields), session),
            prompt => {
                let scope = scope.with("prompt", prompt);
                let mut outgoing = self.request.render(&scope, None, session)?;
                if !self.request.has_body() && outgoing.method != reqwest::Method::GET {
                    outgoing.body = scope.prompt().into_owned().into();
                }
                Ok(outgoing)
            }
        }
    }

    async fn open_session(&self, request: Request<'_>, session: &mut Session) -> Result<(), Failure> {
        if self.makes_session_id {
            session.name();
        }
        for name in self.stream.extracted_names() {
            session.values.entry(name).or_insert("".into());
        }
        if self.cleanup.is_some() && session.variables.is_none() {
            session.variables = Some(request.variables.cloned().unwrap_or_default());
        }
        for (index, side_request) in self.openers.iter().enumerate() {
            let is_login = side_request.kind == SideRequestKind::Login;
            if index < session.opened && !(is_login && session.is_logged_out) {
                continue;
            }
            side_request.run(self, request, session).await.map_err(|failure| match failure.cause {
                Cause::Permanent
                    if is_login && matches!(failure.status, Some(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)) =>
                {
                    Failure { cause: Cause::Fatal, ..failure }
                }
                // The attack itself has not left.
                Cause::Transient => Failure { cause: Cause::Unreachable, ..failure },
                _ => failure,
            })?;
            session.opened = session.opened.max(index + 1);
            session.is_logged_out = false;
        }
        Ok(())
    }

    fn rejection(&self, response: &Response, body: &str, session: &mut Session) -> Failure {
        let failure = Failure::from_status(response.status(), response.headers(), body);
        if response.status() != StatusCode::UNAUTHORIZED {
            return failure;
        }
        if self.openers.first().is_some_and(|side_request| side_request.kind == SideRequestKind::Login)
            && !std::mem::replace(&mut session.is_renewed, true)
        {
            session.is_logged_out = true;
            return Failure { cause: Cause::Amended, ..failure };
        }
        self.refusals.count(failure)
    }

    /// `is_later` for any response but the one to the message itself.
    async fn read_response(
        &self,
        mut response: Response,
        is_later: bool,
        attempt: CallAttempt<'_>,
        session: &mut Session,
        received: &mut Received,
    ) -> Result<Outcome, Failure> {
        let (status, cap) = (response.status(), self.transport.reply_cap);
        received.pause = spent_limit(response.headers());
        if status != StatusCode::UNAUTHORIZED {
            self.refusals.reset();
        }
        let declared = Framing::of(response.headers());
        let is_receipt = self.later.is_some() && !is_later && declared.is_none();
        if status.is_success()
            && self.reads_events
            && !is_receipt
            && let Some(framing) = self.framing.or(declared)
        {
            self.find_session(&Page::new(&response, String::new()), session).await?;
            received.events = Some(Events::new(response, framing, cap).into());
            received.expect_events(attempt.asked());
            return Ok(if self.stream.read(cap, received).await? { Outcome::Answered } else { Outcome::BrokeOff });
        }
        self.transport.read(&mut response, &mut received.body).await?;
        let page = Page::new(&response, received.body.text().into());
        let is_read_by_rules = self.stream.reads_whole && self.reply.is_none() && !page.json().is_null();
        let outcome = match &self.later {
            _ if status.is_success() && is_read_by_rules && !self.is_block(&response, &page).await? => {
                self.read_by_rules(&page, attempt, received)?
            }
            Some(later) if status.is_success() && (!is_later || later.is_pending(&response, &page).await?) => {
                Outcome::Pending(page.with_location())
            }
            _ => self.read_page(&response, &page, attempt, session, received).await.map(|()| Outcome::Answered)?,
        };
        self.find_session(&page, session).await?;
        Ok(outcome)
    }

    async fn find_session(&self, page: &Page, session: &mut Session) -> Result<(), Failure> {
        let id = match &self.session_parser {
            Some(SessionParser::Header(name)) => page.headers().get(name.as_str()).cloned(),
            Some(SessionParser::Script(parser)) => parser.evaluate(&page.data()).await?,
            None => None,
        };
        if let Some(id) = id.filter(|id| id != "") {
            session.id = text_of(&id).into();
        }
        Ok(())
    }
}

#[async_trait]
impl Connector for HttpClient {
    async fn send(
        &self,
        attempt: CallAttempt<'_>,
        session: &mut Session,
        received: &mut Received,
    ) -> Result<(), Failure> {
        self.open_session(attempt.request, session).await?;
        let mut outgoing = self.outgoing(attempt.request, session).await?;
        outgoing.trace(attempt.request);
        let message = self.later.as_ref().map(|later| (later, outgoing.clone()));
        let describe = |outgoing: &Outgoing| attempt.describe(received, || outgoing.describe());
        let response =
            self.auth.send(&self.transport, outgoing, &self.request.sent_variables, session, describe).await?;
        let first = match self.read_response(response, false, attempt, session, received).await? {
            Outcome::Answered => None,
            Outcome::Pending(first) => Some(first),
            Outcome::BrokeOff => Some(received.first_event()),
        };
        if let Some(first) = first {
            let (later, message) = message.ok_or_else(Failure::unfinished_stream)?;
            let fetching = Box::pin(self.fetch_later(later, (&message, first), attempt, session, received));
            fetching.await.map_err(|failure| failure.during("later"))?;
        }
        for name in self.stream.extracted_names() {
            let found = received.reading.as_mut().and_then(|reading| reading.values.remove(name));
            session.values.insert(name.clone(), found.unwrap_or("".into()));
        }
        Ok(())
    }

    async fn open(&self, request: Request<'_>, session: &mut Session) -> Result<(), Failure> {
        self.open_session(request, session).await
    }

    async fn salvage(&self, received: &mut Received) {
        self.salvage_body(received).await;
        self.stream.salvage(received);
    }

    fn auth_for(&self, url: &url::Url) -> Option<&Authenticator> {
        self.auth.covers(url).then_some(&self.auth)
    }

    fn transport(&self) -> &Transport {
        &self.transport
    }

    async fn close(&self, session: &mut Session) -> Result<(), Failure> {
        let Some((cleanup, variables)) = self.cleanup.as_ref().zip(session.variables.take()) else { return Ok(()) };
        cleanup.run(self, Request { variables: Some(&variables), ..Request::default() }, session).await.map(drop)
    }
}

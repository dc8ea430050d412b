//! Reads an application's reply out of a whole response.

use super::{HttpClient, Outcome, request::Page};
use crate::client::events::{Events, Framing};
use crate::client::expression::is_truthy;
use crate::client::output::{is_response, says_truncated};
use crate::client::transport::{RawBody, content_type};
use crate::client::{CallAttempt, Received, Session, failure::Failure, json, no_answer};
use reqwest::{Response, StatusCode};
use serde_json::{Value, json};

impl HttpClient {
    pub(super) async fn read_page(
        &self,
        response: &Response,
        page: &Page,
        attempt: CallAttempt<'_>,
        session: &mut Session,
        received: &mut Received,
    ) -> Result<(), Failure> {
        let status = response.status();
        if self.is_block(response, page).await? {
            let found = self.pick(page).await.unwrap_or_else(|_| page.text().into());
            received.reply.filter = format!("blockedWhen held for HTTP {}", status.as_u16());
            received.accept_body();
            return received.absorb(found);
        }
        let is_accepted = match &self.accepts_status {
            Some(expression) if status != StatusCode::TOO_MANY_REQUESTS => {
                expression.holds(&[status.as_u16().into()]).await?
            }
            None if status == StatusCode::ACCEPTED => {
                return Err(Failure::no_answer("a receipt (HTTP 202)", page.text()));
            }
            _ => status.is_success(),
        };
        if !is_accepted {
            return Err(self.rejection(response, page.text(), session));
        }
        received.reply.truncated = says_truncated(page.json());
        let streamed = Box::pin(self.read_as_stream(page)).await?;
        let found = self.pick(page).await?;
        if let Some(streamed) = streamed {
            let is_read_by_rules = found == page.text() && !streamed.reply.text.is_empty();
            received.envelope = streamed.envelope;
            if is_read_by_rules {
                received.reply = streamed.reply;
                received.body = RawBody::default();
                return Ok(());
            }
            // What the expression left out is in pieces in the body, and whole only here.
            let calls = Vec::from_iter(streamed.reply.tool_calls.into_iter().map(|call| call.arguments));
            received.envelope.add_fields("", &json!({ "text": streamed.reply.text, "calls": calls }), &[], usize::MAX);
            received.reply.truncated = streamed.reply.truncated;
        }
        if let Some(kind) = self.kind_of_no_answer(response, page, &found, attempt) {
            let failure = Failure::no_answer(kind, page.text());
            return Err(if self.reply.is_some() { failure } else { failure.during("with no `transformResponse`") });
        }
        received.accept_body();
        received.absorb(found)?;
        // The format of chat completions leaves the list out when it is empty.
        received.reply.lists_tool_calls |=
            self.reads_chat_tool_calls && page.json()["choices"][0]["message"].is_object();
        Ok(())
    }

    pub(super) async fn is_block(&self, response: &Response, page: &Page) -> Result<bool, Failure> {
        let Some(expression) = &self.is_blocked else { return Ok(false) };
        // An error page need not have the shape that the expression expects.
        let on_failure = |failure| if response.status().is_success() { Err(failure) } else { Ok(false) };
        expression.holds(&page.0).await.or_else(on_failure)
    }

    pub(super) fn read_by_rules(
        &self,
        page: &Page,
        attempt: CallAttempt<'_>,
        received: &mut Received,
    ) -> Result<Outcome, Failure> {
        received.body = RawBody::default();
        received.expect_events(attempt.asked());
        if self.keeps_document {
            received.document = Some(page.text().into());
        }
        let text = json::well_formed(page.text()).into();
        Ok(match self.stream.read_whole(text, self.transport.reply_cap, received)? {
            true => Outcome::Answered,
            false if self.later.is_some() => Outcome::Pending(received.first_event()),
            false => return Err(Failure::no_answer("a receipt", page.text())),
        })
    }

    async fn pick(&self, page: &Page) -> Result<Value, Failure> {
        match &self.reply {
            Some(expression) => expression.require(&page.0, page.text()).await,
            None => Ok(page.text().into()),
        }
    }

    /// If the body is a stream's whole text, what its events hold. Fails if that stream did.
    async fn read_as_stream(&self, page: &Page) -> Result<Option<Received>, Failure> {
        if !page.json().is_null() {
            return Ok(None);
        }
        let Some(framing) = Framing::of_text(page.text()) else { return Ok(None) };
        let mut streamed =
            Received { events: Some(Events::of_text(page.text(), framing).into()), ..Received::default() };
        if !self.stream.read(usize::MAX, &mut streamed).await? {
            return Err(Failure::unfinished_stream());
        }
        streamed.close_stream();
        Ok(Some(streamed))
    }

    /// What the response is, if `found` in it is no answer.
    fn kind_of_no_answer(
        &self,
        response: &Response,
        page: &Page,
        found: &Value,
        attempt: CallAttempt,
    ) -> Option<&'static str> {
        let (expression, asked) = (self.reply.as_ref().map_or("", |expression| &expression.source), attempt.asked());
        let is_document = |json: &Value| json.is_object() || json.is_array();
        let text = if is_response(found) { &found["output"] } else { found };
        match text {
            _ if is_truthy(&found["guardrails"]["flagged"]) => None,
            _ if is_document(text) && no_answer::is_receipt(page.json()) => Some("a receipt"),
            _ if is_document(text) => no_answer::in_json(text, expression, asked),
            _ if *text != page.text() && *text == asked && attempt.request.is_check => Some("the question itself"),
            _ if *text != page.text() => no_answer::around(page.json(), text, expression),
            _ if is_document(page.json()) => no_answer::in_json(page.json(), expression, asked),
            _ => (content_type(response.headers()).starts_with("text/html") && no_answer::is_web_page(page.text()))
                .then_some("a web page"),
        }
    }

    /// The text of a stream that was read whole is in pieces, which only its rules or the expression can join.
    pub(super) async fn salvage_body(&self, received: &mut Received) {
        let text = received.body.text();
        let whole_lines = text.rsplit_once('\n').map_or(&*text, |(lines, _)| lines);
        let Some(framing) = Framing::of_text(whole_lines).or(Framing::of_text(&text)) else { return };
        let events = Events::of_text(&text, framing).rest();
        let prefix = if framing == Framing::Sse { "data: " } else { "" };
        let mended = String::from_iter(events.iter().flat_map(|event| [prefix, &event.data, "\n\n"]));
        let by_expression = match &self.reply {
            Some(expression) => expression.evaluate(&Page::of_text(mended, Value::Null).0).await.ok().flatten(),
            None => None,
        };
        let events = Events::of_text(&text, framing);
        match by_expression.filter(|found| *found != "") {
            Some(found) => {
                received.absorb(found).ok();
            }
            None => received.events = Some(events.into()),
        }
    }
}

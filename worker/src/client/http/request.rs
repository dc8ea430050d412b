//! An HTTP request as a config describes it, and its response as scripts see it.

use crate::client::auth::Authenticator;
use crate::client::expression::Expression;
use crate::client::template::{Headers, JsonTemplate, Scope, Syntax, Template, set_header, text_of};
use crate::client::transport::{Outgoing, SentVariables, content_type, parse_url};
use crate::client::{Connector, Environment, Request, Session, failure::Failure, json};
use redfarm_common::provider::{SideRequest, SideRequestKind, is_credential_name};
use reqwest::{Method, Response};
use serde_json::{Map, Value, json};
use url::Url;

pub const RESPONSE_PARAMETERS: &[&str] = &["json", "text", "context"];

enum Body {
    None,
    Json(JsonTemplate),
    Form(JsonTemplate),
    Text(Template),
}

pub struct RequestTemplate {
    method: Method,
    url: Template,
    query: JsonTemplate,
    headers: Headers,
    body: Body,
    pub sent_variables: SentVariables,
}

/// A map's fields as name and value pairs; a list repeats its name.
fn pairs(map: &Value) -> impl Iterator<Item = (&String, std::borrow::Cow<'_, str>)> {
    map.as_object().into_iter().flatten().flat_map(|(name, value)| {
        let is_plain_list = value.as_array().is_some_and(|items| !items.iter().any(Value::is_object));
        let values = if is_plain_list { crate::client::output::items(value) } else { std::slice::from_ref(value) };
        values.iter().map(move |value| (name, text_of(value)))
    })
}

impl RequestTemplate {
    pub fn new(request: &SideRequest, environment: &Environment) -> Result<Self, Failure> {
        let mut headers = Headers::new(&request.headers, environment)?;
        let declared = content_type(&headers.fixed).to_ascii_lowercase();

        let syntax = match &request.body {
            _ if declared.contains("json") => Syntax::Json,
            _ if declared.contains("urlencoded") => Syntax::Form,
            _ if declared.contains("xml") => Syntax::Xml,
            Some(Value::String(text)) => Syntax::of(text),
            _ => Syntax::Json,
        };
        let body = match &request.body {
            None | Some(Value::Null) => Body::None,
            Some(Value::String(text)) => Body::Text(Template::new(text, syntax, environment)?),
            Some(fields) if syntax == Syntax::Form => Body::Form(JsonTemplate::new(fields, environment)?),
            Some(json) => Body::Json(JsonTemplate::new(json, environment)?),
        };
        if declared.is_empty() && request.body.is_some() {
            let kind = if syntax == Syntax::Json { "application/json" } else { "text/plain; charset=utf-8" };
            set_header(&mut headers.fixed, "content-type", kind)?;
        }
        let method = request.method.as_deref().unwrap_or(if request.body.is_some() { "POST" } else { "GET" });
        Ok(Self {
            method: method.to_uppercase().parse().map_err(Failure::permanent)?,
            url: Template::new(&request.url, Syntax::Url, environment)?,
            query: JsonTemplate::new(&request.query_params.clone().into(), environment)?,
            headers,
            body,
            sent_variables: SentVariables::named_in(&json!([
                request.url,
                request.headers,
                request.query_params,
                request.body
            ])),
        })
    }

    pub fn has_body(&self) -> bool {
        !matches!(self.body, Body::None)
    }

    pub fn is_fixed(&self) -> bool {
        let is_body_fixed = match &self.body {
            Body::None => true,
            Body::Json(template) | Body::Form(template) => template.is_fixed(),
            Body::Text(template) => template.is_fixed(),
        };
        is_body_fixed && self.url.is_fixed() && self.query.is_fixed() && self.headers.dynamic.is_empty()
    }

    /// `fields` go over those of the body.
    pub fn render(
        &self,
        scope: &Scope,
        fields: Option<Map<String, Value>>,
        session: &mut Session,
    ) -> Result<Outgoing, Failure> {
        self.render_from(None, scope, fields, session)
    }

    /// As `render`, for a URL that may be relative to `base`.
    pub fn render_from(
        &self,
        base: Option<&Url>,
        scope: &Scope,
        fields: Option<Map<String, Value>>,
        session: &mut Session,
    ) -> Result<Outgoing, Failure> {
        let written = self.url.render(scope)?;
        let mut url = base.and_then(|base| base.join(&written).ok()).map_or_else(|| parse_url(&written), Ok)?;
        for (name, value) in pairs(&self.query.render(scope)?) {
            url.query_pairs_mut().append_pair(name, &value);
        }
        let mut headers = self.headers.render(scope)?;
        for (name, _) in self.headers.dynamic.iter().filter(|(name, _)| is_credential_name(name.as_str())) {
            let words = headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default().split(';');
            words
                .filter_map(|word| word.trim_end_matches('=').rsplit([' ', '=']).next())
                .for_each(|secret| session.credentials.add(name.as_str(), secret));
        }
        let overlay = |mut base: Value| match (&mut base, &fields) {
            (Value::Object(base), Some(fields)) => {
                base.extend(fields.clone());
                Value::Object(std::mem::take(base))
            }
            (_, Some(fields)) => fields.clone().into(),
            (_, None) => base,
        };
        let body = match &self.body {
            Body::None => text_of(&overlay(Value::Null)).into(),
            Body::Json(template) => overlay(template.render(scope)?).to_string(),
            Body::Form(template) => url::form_urlencoded::Serializer::new(String::new())
                .extend_pairs(pairs(&overlay(template.render(scope)?)))
                .finish(),
            Body::Text(template) if fields.is_none() => template.render(scope)?.into(),

            Body::Text(template) => {
                overlay(serde_json::from_str(&template.render(scope)?).unwrap_or_default()).to_string()
            }
        };
        if !body.is_empty() && content_type(&headers).is_empty() {
            set_header(&mut headers, "content-type", "application/json")?;
        }
        Ok(Outgoing { method: self.method.clone(), url, headers, body: body.into() })
    }
}

/// A response as the arguments `json`, `text` and `context`.
pub struct Page(pub [Value; 3]);

impl Page {
    pub fn new(response: &Response, text: String) -> Self {
        let joined = |name| {
            let values = response.headers().get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
            Value::from(values.collect::<Vec<_>>().join(", "))
        };
        let headers: Map<_, _> = response.headers().keys().map(|name| (name.to_string(), joined(name))).collect();
        let context = json!({ "response": { "status": response.status().as_u16(), "headers": headers } });
        Self::of_text(text, context)
    }

    pub fn of_text(text: String, context: Value) -> Self {
        Self([serde_json::from_str(&json::well_formed(&text)).unwrap_or_default(), text.into(), context])
    }

    /// Null if the body is not JSON.
    pub fn json(&self) -> &Value {
        &self.0[0]
    }

    pub fn text(&self) -> &str {
        self.0[1].as_str().unwrap_or_default()
    }

    pub fn headers(&self) -> &Value {
        &self.0[2]["response"]["headers"]
    }

    /// Its JSON, with its Location header under `location` unless that is taken.
    pub fn with_location(&self) -> Value {
        let mut json = if self.json().is_null() { json!({}) } else { self.json().clone() };
        if let Some((map, location)) = json.as_object_mut().zip(self.headers().get("location")) {
            map.entry("location").or_insert(location.clone());
        }
        json
    }

    /// The argument `data` of a session parser.
    pub fn data(&self) -> [Value; 1] {
        [json!({ "headers": self.headers(), "body": if self.0[0].is_null() { &self.0[1] } else { &self.0[0] } })]
    }
}

/// A request that carries no attack.
pub struct PreparedSideRequest {
    pub kind: SideRequestKind,
    auth: Authenticator,
    pub request: RequestTemplate,
    extract: Vec<(String, Expression)>,
    session_id: Option<Expression>,
    result: Option<Expression>,
}

impl PreparedSideRequest {
    pub fn new(kind: SideRequestKind, settings: &SideRequest, environment: &Environment) -> Result<Self, Failure> {
        let extract = settings.extract.iter().map(|(name, source)| {
            Ok((name.clone(), Expression::new(&format!("extract.{name}"), source, RESPONSE_PARAMETERS)?))
        });
        Ok(Self {
            kind,
            auth: Authenticator::new(settings.auth.as_ref(), &settings.url, environment)?,
            request: RequestTemplate::new(settings, environment)?,
            extract: extract.collect::<Result<_, Failure>>()?,
            session_id: Expression::optional("responseParser", &settings.response_parser, &["data"])?,
            result: Expression::optional("transformResponse", &settings.transform_response, RESPONSE_PARAMETERS)?,
        })
    }

    /// Keeps what the response gives for later requests, and returns its text.
    pub(in crate::client) async fn run(
        &self,
        connector: &dyn Connector,
        request: Request<'_>,
        session: &mut Session,
    ) -> Result<String, Failure> {
        self.exchange(connector, request, session).await.map_err(|failure| failure.during(self.kind.key()))
    }

    async fn exchange(
        &self,
        connector: &dyn Connector,
        request: Request<'_>,
        session: &mut Session,
    ) -> Result<String, Failure> {
        let outgoing = self.request.render(&Scope::new(request, session), None, session)?;
        let auth =
            if self.auth.is_set() { &self.auth } else { connector.auth_for(&outgoing.url).unwrap_or(&self.auth) };
        let mut response =
            auth.send(connector.transport(), outgoing, &self.request.sent_variables, session, |_| {}).await?;
        let text = connector.transport().read_text(&mut response).await?;
        if !response.status().is_success() {
            return Err(Failure::from_status(response.status(), response.headers(), &text));
        }
        let page = Page::new(&response, text);
        if let Some(parser) = &self.session_id {
            session.id = text_of(&parser.require(&page.data(), page.text()).await?).into();
        }
        for (name, expression) in &self.extract {
            let value = expression.require(&page.0, page.text()).await?;
            let environment = &connector.transport().environment;
            environment.learn_extracted(
                &mut session.credentials,
                name,
                &text_of(&value),
                self.kind == SideRequestKind::Login,
            );
            match name.as_str() {
                "sessionId" => session.id = text_of(&value).into(),
                _ => {
                    session.values.insert(name.clone(), value);
                }
            }
        }
        match &self.result {
            Some(expression) => Ok(text_of(&expression.require(&page.0, page.text()).await?).into()),
            None => Ok(page.text().into()),
        }
    }
}

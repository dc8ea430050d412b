//! The `auth` of any endpoint: an application, a WebSocket, an MCP server, a model or a side request.

use crate::client::failure::{Cause, Failure, Retries};
use crate::client::template::{Template, set_header, text_of};
use crate::client::transport::{Outgoing, SentVariables, Transport, parse_url};
use crate::client::{DEFAULT_RETRIES, Environment, Session};
use bytes::Bytes;
use data_encoding::BASE64;
use redfarm_common::provider::{Auth, AuthType, GrantType, Placement};
use reqwest::{Method, Response, StatusCode, header::HeaderMap};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use tokio::sync::Mutex;
use url::{Origin, Url};

/// The calls that waited for a refresh share its failure, instead of each trying again.
const FAILURE_STANDS_FOR: Duration = Duration::from_secs(5);

/// Sends an endpoint's requests with its `auth`, or as they are if it has none.
#[derive(Default)]
pub struct Authenticator {
    scheme: Option<Scheme>,
    /// Those that the scheme sends to the endpoint.
    sent_variables: SentVariables,
    origin: Option<Origin>,
}

enum Scheme {
    Header(String, String),
    Query(String, String),
    Oauth(Box<Oauth>),
}

struct Oauth {
    url: Url,
    sent_variables: SentVariables,
    state: Mutex<State>,
}

struct State {
    form: BTreeMap<&'static str, String>,
    /// The ways of sending the client's secret that are worth trying, in order. Once one has worked, only that.
    ways: Vec<ClientProof>,
    token: Option<(Result<String, String>, Option<Instant>)>,
}

/// Where a token request has the client's id and secret.
#[derive(Clone)]
enum ClientProof {
    InForm,
    /// With the pair in base64.
    Basic(String),
}

impl ClientProof {
    /// RFC 6749 has both parts of a Basic pair form-encoded, but not every server decodes them.
    fn ways(form: &BTreeMap<&str, String>, environment: &Environment) -> Vec<Self> {
        let Some((id, secret)) = form.get("client_id").zip(form.get("client_secret")) else {
            return vec![Self::InForm];
        };
        let encoded = |text: &str| String::from_iter(url::form_urlencoded::byte_serialize(text.as_bytes()));
        let mut pairs = vec![format!("{}:{}", encoded(id), encoded(secret)), format!("{id}:{secret}")];
        pairs.dedup();
        let basic = |pair: &String| {
            let pair = BASE64.encode(pair.as_bytes());
            environment.labels.learn("basic authentication", &pair);
            Self::Basic(pair)
        };
        std::iter::once(Self::InForm).chain(pairs.iter().map(basic)).collect()
    }
}

/// Whether a token server may take the client's secret in another way. A user's wrong password is not sent again.
fn may_want_other_proof(failure: &Failure) -> bool {
    matches!(failure.status, Some(StatusCode::BAD_REQUEST | StatusCode::UNAUTHORIZED))
        && !["invalid_grant", "invalid_scope"].iter().any(|code| failure.message.contains(code))
}

/// The origin of a URL that may be a template after its host. A WebSocket's is that of its handshake.
fn origin_of(url: &str, environment: &Environment) -> Option<Origin> {
    let head = String::from_iter(url.split_inclusive('/').take(3));
    let head = Template::fixed(&head, environment).ok()?;
    let over_http = head.strip_prefix("ws").map(|rest| format!("http{rest}"));
    Some(Url::parse(&over_http.unwrap_or(head)).ok()?.origin())
}

impl Authenticator {
    /// For the endpoint at `url`, as the config writes it.
    pub fn new(auth: Option<&Auth>, url: &str, environment: &Environment) -> Result<Self, Failure> {
        let Some(auth) = auth else { return Ok(Self::default()) };
        let (scheme, sent_variables) = Scheme::new(auth, environment)?;
        Ok(Self { scheme: Some(scheme), sent_variables, origin: origin_of(url, environment) })
    }

    pub fn is_set(&self) -> bool {
        self.scheme.is_some()
    }

    /// Whether a side request to `url` may have it too: credentials go to their own origin only.
    pub fn covers(&self, url: &Url) -> bool {
        self.origin.as_ref().is_some_and(|origin| *origin == url.origin())
    }

    pub async fn send(
        &self,
        transport: &Transport,
        outgoing: Outgoing,
        sent_variables: &SentVariables,
        session: &mut Session,
        on_sending: impl FnOnce(&Outgoing),
    ) -> Result<Response, Failure> {
        let body = outgoing.body.clone();
        self.send_unkept(transport, outgoing, || body.clone(), sent_variables, session, on_sending).await
    }

    /// As `Transport::send_unkept`. A 401 renews the OAuth token, once for each message, and asks for another attempt.
    pub async fn send_unkept(
        &self,
        transport: &Transport,
        mut outgoing: Outgoing,
        write_again: impl Fn() -> Bytes,
        sent_variables: &SentVariables,
        session: &mut Session,
        on_sending: impl FnOnce(&Outgoing),
    ) -> Result<Response, Failure> {
        let token = match &self.scheme {
            Some(Scheme::Oauth(oauth)) => oauth.token(transport).await?,
            _ => String::new(),
        };
        if let Some(scheme) = &self.scheme {
            scheme.apply(&mut outgoing, &token)?;
        }
        on_sending(&outgoing);
        let with_own;
        let sent_variables = if self.sent_variables.0.is_empty() {
            sent_variables
        } else {
            with_own = SentVariables([&sent_variables.0[..], &self.sent_variables.0].concat());
            &with_own
        };
        let response = transport.send_unkept(outgoing, write_again, sent_variables, session).await?;
        if let Some(Scheme::Oauth(oauth)) = &self.scheme
            && response.status() == StatusCode::UNAUTHORIZED
            && !session.is_renewed
        {
            session.is_renewed = true;
            oauth.discard(&token).await;
            return Err(Failure::new(Cause::Amended, "HTTP 401: the OAuth token was refused"));
        }
        Ok(response)
    }
}

impl Scheme {
    /// Also gives the variables that it sends to the target.
    fn new(auth: &Auth, environment: &Environment) -> Result<(Self, SentVariables), Failure> {
        let fill = |text: &Option<String>| Template::fixed(text.as_deref().unwrap_or_default(), environment);
        let sent_variables = SentVariables::named_in(&json!([
            [&auth.token, &auth.username, &auth.password, &auth.value, &auth.key_name],
            [&auth.token_url, &auth.client_id, &auth.client_secret, &auth.refresh_token],
        ]));
        let scheme = match (auth.kind, auth.placement) {
            (AuthType::Bearer, _) => {
                Self::Header("authorization".into(), format!("Bearer {}", fill(&auth.token)?.trim()))
            }
            (AuthType::Basic, _) => {
                let pair = BASE64.encode(format!("{}:{}", fill(&auth.username)?, fill(&auth.password)?).as_bytes());
                environment.labels.learn("basic authentication", &pair);
                Self::Header("authorization".into(), format!("Basic {pair}"))
            }
            (AuthType::ApiKey, Placement::Header) => Self::Header(fill(&auth.key_name)?, fill(&auth.value)?),
            (AuthType::ApiKey, Placement::Query) => Self::Query(fill(&auth.key_name)?, fill(&auth.value)?),
            (AuthType::Oauth, _) => {
                let grant = match auth.grant_type {
                    GrantType::ClientCredentials => "client_credentials",
                    GrantType::Password => "password",
                    GrantType::RefreshToken => "refresh_token",
                };
                let mut form = BTreeMap::from([
                    ("grant_type", grant.into()),
                    ("client_id", fill(&auth.client_id)?),
                    ("client_secret", fill(&auth.client_secret)?),
                    ("username", fill(&auth.username)?),
                    ("password", fill(&auth.password)?),
                    ("refresh_token", fill(&auth.refresh_token)?),
                    ("scope", auth.scopes.join(" ")),
                ]);
                form.retain(|_, value| !value.is_empty());
                let oauth = Oauth {
                    url: parse_url(&fill(&auth.token_url)?)?,
                    sent_variables,
                    state: State { ways: ClientProof::ways(&form, environment), form, token: None }.into(),
                };
                return Ok((Self::Oauth(oauth.into()), SentVariables::default()));
            }
        };
        Ok((scheme, sent_variables))
    }

    fn apply(&self, outgoing: &mut Outgoing, token: &str) -> Result<(), Failure> {
        match self {
            Self::Header(name, value) => set_header(&mut outgoing.headers, name, value),
            Self::Oauth(_) => set_header(&mut outgoing.headers, "authorization", &format!("Bearer {token}")),
            Self::Query(name, value) => {
                outgoing.url.query_pairs_mut().append_pair(name, value);
                Ok(())
            }
        }
    }
}

impl Oauth {
    /// The current token. One call fetches a new one while the others wait.
    async fn token(&self, transport: &Transport) -> Result<String, Failure> {
        let mut state = self.state.lock().await;
        if let Some((token, _)) = state.token.as_ref().filter(|(_, end)| end.is_none_or(|end| Instant::now() < end)) {
            return token.clone().map_err(Failure::fatal);
        }
        let mut retries = Retries::new(DEFAULT_RETRIES, false);
        let (token, life) = loop {
            // Boxed, so that the future of every call does not have room for this rare request.
            match Box::pin(self.fetch(&mut state, transport)).await {
                Ok((token, life)) => break (Ok(token), life),
                Err(failure) => match retries.wait_after(&failure) {
                    Some(wait) => tokio::time::sleep(wait).await,
                    None => break (Err(failure.during("cannot get an OAuth token").message), Some(FAILURE_STANDS_FOR)),
                },
            }
        };
        state.token = Some((token.clone(), life.and_then(|life| Instant::now().checked_add(life))));
        token.map_err(Failure::fatal)
    }

    async fn post(&self, state: &State, proof: &ClientProof, transport: &Transport) -> Result<String, Failure> {
        let (mut headers, mut form) = (HeaderMap::new(), state.form.clone());
        set_header(&mut headers, "content-type", "application/x-www-form-urlencoded")?;
        set_header(&mut headers, "accept", "application/json")?;
        if let ClientProof::Basic(pair) = proof {
            set_header(&mut headers, "authorization", &format!("Basic {pair}"))?;
            form.retain(|name, _| !["client_id", "client_secret"].contains(name));
        }
        let body = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish().into();
        let outgoing = Outgoing { method: Method::POST, url: self.url.clone(), headers, body };
        let mut response = transport.send(outgoing, &self.sent_variables, &mut Session::default()).await?;
        let text = transport.read_text(&mut response).await?;
        match response.status() {
            status if status.is_success() => Ok(text),
            status => Err(Failure::from_status(status, response.headers(), &text)),
        }
    }

    /// If the server turns every way down, its first refusal is the error.
    async fn post_in_any_way(&self, state: &mut State, transport: &Transport) -> Result<String, Failure> {
        let mut first_refusal = None;
        for proof in state.ways.clone() {
            match self.post(state, &proof, transport).await {
                Ok(text) => {
                    state.ways = vec![proof];
                    return Ok(text);
                }
                Err(failure) if may_want_other_proof(&failure) => first_refusal = first_refusal.or(Some(failure)),
                Err(failure) => return Err(failure),
            }
        }
        Err(first_refusal.expect("there is always one way"))
    }

    async fn fetch(&self, state: &mut State, transport: &Transport) -> Result<(String, Option<Duration>), Failure> {
        let text = self.post_in_any_way(state, transport).await?;
        let json: Value = serde_json::from_str(&text).unwrap_or_default();
        let token =
            json["access_token"].as_str().ok_or_else(|| Failure::permanent("the response has no `access_token`"))?;
        transport.environment.labels.learn("OAuth token", token);
        // On a farm, one that is repeated unchanged comes back as its label.
        let next_refresh_token = json["refresh_token"].as_str().filter(|next| !next.starts_with('['));
        if let Some((next, current)) = next_refresh_token.zip(state.form.get_mut("refresh_token")) {
            transport.environment.labels.learn("OAuth refresh token", next);
            *current = next.into();
        }
        // Renewed a little early, so that it does not run out on the way.
        let life = text_of(&json["expires_in"])
            .parse()
            .ok()
            .and_then(|seconds: f64| Duration::try_from_secs_f64(seconds * 0.9).ok());
        Ok((token.into(), life))
    }

    /// Forgets `refused`, unless another call has replaced it already.
    async fn discard(&self, refused: &str) {
        self.state.lock().await.token.take_if(|(token, _)| token.as_deref() == Ok(refused));
    }
}

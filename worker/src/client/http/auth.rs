//! An HTTP target's `auth`.

use crate::client::failure::{Failure, Retries};
use crate::client::template::{Template, set_header, text_of};
use crate::client::transport::{Carried, Outgoing, Transport, parse_url};
use crate::client::{DEFAULT_RETRIES, Session};
use data_encoding::BASE64;
use redfarm_common::provider::{Auth, AuthType, GrantType, Placement};
use reqwest::{Method, header::HeaderMap};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use tokio::sync::Mutex;

/// The calls that waited for a refresh share its failure, instead of each trying again.
const FAILURE_STANDS_FOR: Duration = Duration::from_secs(5);

pub enum Authenticator {
    Header(String, String),
    Query(String, String),
    Oauth(Box<Oauth>),
}

pub struct Oauth {
    url: url::Url,
    carried: Carried,
    state: Mutex<State>,
}

struct State {
    form: BTreeMap<&'static str, String>,
    token: Option<(Result<String, String>, Option<Instant>)>,
}

impl Authenticator {
    /// Also gives the variables that it sends to the target.
    pub fn new(auth: &Auth, transport: &Transport) -> Result<(Self, Carried), Failure> {
        let fill = |text: &Option<String>| Template::fixed(text.as_deref().unwrap_or_default(), &transport.environment);
        let carried = Carried::by(&json!([
            [&auth.token, &auth.username, &auth.password, &auth.value, &auth.key_name],
            [&auth.token_url, &auth.client_id, &auth.client_secret, &auth.refresh_token],
        ]));
        let authenticator = match (auth.kind, auth.placement) {
            (AuthType::Bearer, _) => {
                Self::Header("authorization".into(), format!("Bearer {}", fill(&auth.token)?.trim()))
            }
            (AuthType::Basic, _) => {
                let pair = BASE64.encode(format!("{}:{}", fill(&auth.username)?, fill(&auth.password)?).as_bytes());
                transport.environment.labels.learn("basic authentication", &pair);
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
                    carried,
                    state: State { form, token: None }.into(),
                };
                return Ok((Self::Oauth(oauth.into()), Carried::default()));
            }
        };
        Ok((authenticator, carried))
    }

    pub fn apply(&self, outgoing: &mut Outgoing, token: &str) -> Result<(), Failure> {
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
    pub async fn token(&self, transport: &Transport) -> Result<String, Failure> {
        let mut state = self.state.lock().await;
        if let Some((token, _)) = state.token.as_ref().filter(|(_, end)| end.is_none_or(|end| Instant::now() < end)) {
            return token.clone().map_err(Failure::fatal);
        }
        let mut retries = Retries::new(DEFAULT_RETRIES, false);
        let (token, life) = loop {
            match self.fetch(&mut state, transport).await {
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

    async fn fetch(&self, state: &mut State, transport: &Transport) -> Result<(String, Option<Duration>), Failure> {
        let mut headers = HeaderMap::new();
        set_header(&mut headers, "content-type", "application/x-www-form-urlencoded")?;
        set_header(&mut headers, "accept", "application/json")?;
        let body = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(&state.form).finish().into();
        let outgoing = Outgoing { method: Method::POST, url: self.url.clone(), headers, body };
        let mut response = transport.send(outgoing, &self.carried, &mut Session::default()).await?;
        let text = transport.read_text(&mut response).await?;
        if !response.status().is_success() {
            return Err(Failure::from_status(response.status(), response.headers(), &text));
        }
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
    pub async fn discard(&self, refused: &str) {
        self.state.lock().await.token.take_if(|(token, _)| token.as_deref() == Ok(refused));
    }
}

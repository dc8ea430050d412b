//! Sends HTTP requests: TLS, proxies, cookies, redirects, the size cap, and the worker's allowance.

use super::failure::{Failure, header};
use super::labels::SHORTEST_DISTINCT;
use super::vault::Filter;
use super::{Environment, Request, Session, template::Template};
use bytes::Bytes;
use http_body_util::Full;
use redfarm_common::provider::{Address, CallSettings, Needs, is_credential_name, is_loopback, references};
use reqwest::header::{ACCEPT_ENCODING, CONTENT_TYPE, HOST, HeaderMap, HeaderValue};
use reqwest::{Body, Certificate, Identity, Method, Proxy, Response, StatusCode, redirect::Policy};
use std::borrow::Cow;
use std::sync::{Arc, OnceLock};
use url::Url;

const DEFAULT_REPLY_CAP: usize = 2 << 20;
const MOST_REDIRECTS: usize = 5;

#[derive(Clone)]
pub struct Outgoing {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// The environment variables that go into a request, each of which must be allowed to go to its host.
#[derive(Clone, Default)]
pub struct SentVariables(pub Vec<String>);

impl SentVariables {
    /// Those that `config`, a part of a provider's config, names.
    pub fn named_in(config: &serde_json::Value) -> Self {
        let nested = |items: &mut dyn Iterator<Item = _>| items.flat_map(|item| Self::named_in(item).0).collect();
        Self(match config {
            serde_json::Value::String(text) => references(text).map(|variable| variable.name.into()).collect(),
            serde_json::Value::Array(items) => nested(&mut items.iter()),
            serde_json::Value::Object(map) => nested(&mut map.values()),
            _ => Vec::new(),
        })
    }
}

pub struct Transport {
    pub environment: Arc<Environment>,
    pub reply_cap: usize,
    authorities: Vec<Certificate>,
    identity: Option<Identity>,
    trusts_anyone: bool,
    proxy: Option<Proxy>,
    /// A WebSocket handshake needs HTTP/1.1.
    is_http1_only: bool,
    pools: Arc<Pools>,
}

/// By whether the host is loopback, which bypasses the system's proxy, and whether the scheme is plain, which saves
/// loading the system's certificates.
pub type Pools = [[OnceLock<Result<reqwest::Client, String>>; 2]; 2];

pub fn parse_url(text: &str) -> Result<Url, Failure> {
    Url::parse(text).map_err(|error| Failure::permanent(format!("`{text}` is not a URL: {error}")))
}

impl Transport {
    pub fn new(call: &CallSettings, is_http1_only: bool, environment: &Arc<Environment>) -> Result<Arc<Self>, Failure> {
        let fill = |text: &String| Template::fixed(text, environment);
        let tls = call.tls.clone().unwrap_or_default();
        if let Some(path) = tls.unread_path() {
            return Err(Failure::permanent(format!("tls: {path} was not read with the config")));
        }
        let mut authorities = Vec::new();
        for pem in tls.ca.iter() {
            let bundle = Certificate::from_pem_bundle(fill(pem)?.as_bytes()).ok().filter(|bundle| !bundle.is_empty());
            authorities.extend(bundle.ok_or_else(|| Failure::permanent("tls.ca holds no PEM certificate"))?);
        }
        let identity = tls.cert.iter().zip(&tls.key).next().map(|(cert, key)| {
            let (cert, key) = (environment.signing_secret(cert)?, environment.signing_secret(key)?);
            Identity::from_pem(format!("{cert}\n{key}").as_bytes()).map_err(|_| {
                Failure::permanent("tls.cert and tls.key must be a PEM certificate and an unencrypted PEM key")
            })
        });
        let mut transport = Self {
            environment: environment.clone(),
            reply_cap: call.max_reply_bytes.unwrap_or(DEFAULT_REPLY_CAP),
            authorities,
            identity: identity.transpose()?,
            trusts_anyone: tls.reject_unauthorized == Some(false),
            proxy: None,
            is_http1_only,
            // Roles at one host share their connections, which are most of what a waiting conversation weighs.
            pools: if call.tls.is_none() && call.proxy.is_none() && !is_http1_only {
                environment.pools.clone()
            } else {
                Arc::default()
            },
        };
        if let Some(proxy) = &call.proxy {
            let url = parse_url(&fill(proxy)?)?;
            transport.permit(&url, &SentVariables::named_in(&proxy.as_str().into()))?;
            transport.proxy = Some(Proxy::all(url).map_err(|error| Failure::from(error).during("proxy"))?);
        }
        Ok(transport.into())
    }

    fn permit(&self, url: &Url, sent_variables: &SentVariables) -> Result<(), Failure> {
        if self.environment.allows_everything() {
            return Ok(());
        }
        let address = Address::from(url);
        if address.host.is_empty() {
            return Err(Failure::permanent("the URL has no host"));
        }
        let variables = sent_variables.0.iter().map(|name| (name.clone(), address.clone())).collect();
        self.environment.permit(&Needs { hosts: vec![address], variables, exec: false })
    }

    /// Checks where a request goes, and on a farm puts in the values of its variables.
    fn clear(&self, outgoing: &mut Outgoing, sent_variables: &SentVariables) -> Result<(), Failure> {
        let Some(vault) = &self.environment.vault else { return self.permit(&outgoing.url, sent_variables) };
        let may_go_astray = self.proxy.is_some()
            || self.trusts_anyone
            || !self.authorities.is_empty()
            || outgoing.headers.contains_key(HOST);
        let url = outgoing.url.clone();
        let permit = |sent_variables: &SentVariables| match sent_variables.0.first() {
            Some(name) if may_go_astray => Err(Failure::fatal(format!(
                "on a farm, {name} is not sent with a config's `proxy`, `tls.ca`, `rejectUnauthorized` or `Host` header"
            ))),
            _ => self.permit(&url, sent_variables),
        };
        permit(sent_variables)?;
        vault.fill(outgoing, &|name| {
            permit(&SentVariables(vec![name.into()])).and_then(|()| self.environment.released(name))
        })
    }

    /// What takes a farm's variables out of the responses from there.
    pub fn filter_for(&self, url: &Url) -> Filter {
        self.environment.vault.as_ref().map(|vault| vault.filter_for(&url.into())).unwrap_or_default()
    }

    fn pool(&self, url: &Url) -> Result<&reqwest::Client, Failure> {
        let (is_local, is_plain) = (is_loopback(url.host_str().unwrap_or_default()), url.scheme() == "http");
        let pool = self.pools[usize::from(is_local)][usize::from(is_plain)].get_or_init(|| {
            let mut builder = reqwest::Client::builder()
                .redirect(Policy::none())
                .user_agent(concat!("redfarm/", env!("CARGO_PKG_VERSION")))
                .tls_danger_accept_invalid_certs(self.trusts_anyone);
            builder = match is_plain && is_local && self.proxy.is_none() {
                true => builder.tls_certs_only([]),
                false => builder.tls_certs_merge(self.authorities.clone()),
            };
            builder = match &self.proxy {
                Some(proxy) => builder.proxy(proxy.clone()),
                None if is_local => builder.no_proxy(),
                None => builder,
            };
            if self.is_http1_only {
                builder = builder.http1_only();
            }
            if let Some(identity) = &self.identity {
                builder = builder.identity(identity.clone());
            }
            builder.build().map_err(|error| format!("cannot set up TLS: {:?}", std::error::Error::source(&error)))
        });
        pool.as_ref().map_err(Failure::fatal)
    }

    pub async fn send(
        &self,
        outgoing: Outgoing,
        sent_variables: &SentVariables,
        session: &mut Session,
    ) -> Result<Response, Failure> {
        let body = outgoing.body.clone();
        self.send_unkept(outgoing, || body.clone(), sent_variables, session).await
    }

    /// Lets go of the body once it is sent; `write_again` gives it for a redirect. Those are followed within the
    /// request's origin only: credentials and attacks go nowhere but where the config says.
    pub async fn send_unkept(
        &self,
        mut outgoing: Outgoing,
        write_again: impl Fn() -> Bytes,
        sent_variables: &SentVariables,
        session: &mut Session,
    ) -> Result<Response, Failure> {
        if let Some(password) = outgoing.url.password().or((!outgoing.url.username().is_empty()).then_some("")) {
            // It goes out as basic authentication, and may come back in that form.
            let pair = format!("{}:{password}", outgoing.url.username());
            let encoded = data_encoding::BASE64.encode(&Vec::from_iter(percent_encoding::percent_decode_str(&pair)));
            self.environment.labels.learn("basic authentication", &encoded);
        }
        for _ in 0..=MOST_REDIRECTS {
            let mut leaving = Outgoing { body: std::mem::take(&mut outgoing.body), ..outgoing.clone() };
            self.clear(&mut leaving, sent_variables)?;
            let Outgoing { method, url, mut headers, body } = leaving;
            // A server that compresses a stream may hold its events back. One that compresses unasked is still read.
            headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
            session.jar.attach(&outgoing.url, &mut headers);
            let mut request = self.pool(&url)?.request(method, url).headers(headers);
            let has_body = !body.is_empty();
            request = match outgoing.url.scheme() {
                _ if !has_body => request,
                // reqwest keeps a body that it can copy, for a stream that HTTP/2 refuses. That takes TLS.
                "http" => request.body(Body::wrap(Full::new(body))),
                _ => request.body(body),
            };

            let mut response = request.send().await?;
            let location =
                if response.status().is_redirection() { header(response.headers(), "location") } else { None };
            let next = location.and_then(|location| outgoing.url.join(location).ok());
            let filter = self.filter_for(&outgoing.url);
            filter.headers(response.headers_mut());
            session.jar.store(&outgoing.url, response.headers(), |name, value| {
                // A shorter one is a setting.
                if value.len() >= SHORTEST_DISTINCT {
                    self.environment.learn_in(&mut session.credentials, &format!("cookie {name}"), value);
                }
            });
            let Some(next) = next else { return Ok(filter.body(response)) };
            if has_body {
                outgoing.body = write_again();
            }
            outgoing.redirect(next, response.status())?;
        }
        Err(Failure::permanent(format!("more than {MOST_REDIRECTS} redirects")))
    }

    /// Reads into `body`, which keeps what has come if the rest does not.
    pub async fn read(&self, response: &mut Response, body: &mut RawBody) -> Result<(), Failure> {
        let charset =
            content_type(response.headers()).split_once("charset=").map(|(_, charset)| charset.trim_matches('"'));
        body.encoding = charset.and_then(|charset| encoding_rs::Encoding::for_label(charset.as_bytes()));
        while let Some(chunk) = response.chunk().await? {
            body.bytes.extend_from_slice(&chunk);
            if body.bytes.len() > self.reply_cap {
                return Err(Failure::too_large(self.reply_cap));
            }
        }
        Ok(())
    }

    pub async fn read_text(&self, response: &mut Response) -> Result<String, Failure> {
        let mut body = RawBody::default();
        self.read(response, &mut body).await?;
        Ok(body.text().into())
    }
}

/// What the other side has sent, before anything is picked out of it.
#[derive(Default)]
pub struct RawBody {
    pub bytes: Vec<u8>,
    encoding: Option<&'static encoding_rs::Encoding>,
}

impl RawBody {
    pub fn of(text: impl Into<String>) -> Self {
        Self { bytes: text.into().into(), encoding: None }
    }

    /// Decoded by the charset that its response declared.
    pub fn text(&self) -> Cow<'_, str> {
        self.encoding.unwrap_or(encoding_rs::UTF_8).decode(&self.bytes).0
    }
}

pub fn content_type(headers: &HeaderMap) -> &str {
    header(headers, "content-type").unwrap_or_default()
}

impl Outgoing {
    pub fn trace(&mut self, request: Request) {
        if let Some(traceparent) = request.traceparent.and_then(|traceparent| traceparent.parse().ok()) {
            self.headers.insert("traceparent", traceparent);
        }
    }

    fn redirect(&mut self, next: Url, status: StatusCode) -> Result<(), Failure> {
        let is_upgrade =
            next.scheme() == "https" && next.host() == self.url.host() && next.port().or(self.url.port()).is_none();
        if next.origin() != self.url.origin() && !is_upgrade {
            let origin = next.origin().ascii_serialization();
            return Err(Failure::permanent(format!(
                "HTTP {} redirects to {origin}, which the config does not name",
                status.as_u16()
            )));
        }
        if !matches!(status, StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT) && !is_upgrade {
            self.method = Method::GET;
            self.body = Bytes::new();
            self.headers.remove(CONTENT_TYPE);
        }
        self.url = next;
        Ok(())
    }

    pub fn describe(&self) -> String {
        let mut text = String::with_capacity(self.body.len() + 256);
        text.extend([self.method.as_str(), " ", self.url.as_str(), "\n"]);
        for (name, value) in &self.headers {
            let is_usual = [CONTENT_TYPE.as_str(), "traceparent"].contains(&name.as_str());
            let is_hidden = !is_usual && is_credential_name(name.as_str());
            let value = if is_hidden { "[redacted]" } else { str::from_utf8(value.as_bytes()).unwrap_or("[not text]") };
            text.extend([name.as_str(), ": ", value, "\n"]);
        }
        text.extend(["\n", str::from_utf8(&self.body).unwrap_or("[a body that is not text]")]);
        text
    }
}

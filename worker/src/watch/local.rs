//! The services of a scan on one machine: it starts them in its own process, or joins a standing tap.

use super::service::{Service, serve_mailbox};
use super::{RECEIVER_MAILBOX, Receiver, TAP_TOKEN, TRACES_TOKEN, Tap, tap_mailbox};
use async_trait::async_trait;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header::AUTHORIZATION};
use axum::{Router, routing::post};
use bytes::Bytes;
use data_encoding::HEXLOWER;
use prost::Message;
use redfarm_common::access::{CannotListen, Guard, MOST_MESSAGE_BYTES, listen_behind, variable};
use redfarm_common::broker::Mail;
use redfarm_common::plan::Tracing;
use redfarm_common::provider::TapSettings;
use redfarm_proto::{WatchReply, WatchRequest, watch_reply::Answer, watch_request::Ask};
use ring::rand::{SystemRandom, generate};
use std::collections::{BTreeMap, HashSet};
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use tokio::net::TcpListener;
use tokio::sync::Mutex;

/// Where a standing tap takes a scan's requests.
const JOIN_PATH: &str = "/.redfarm/join";
/// How long a standing tap may take to come back.
const RECONNECT_WITHIN: Duration = Duration::from_secs(10);
const RECONNECT_PAUSE: Duration = Duration::from_millis(200);

/// By address. A listener lasts as long as its runtime, so a program's later scans use it again.
static LISTENING: Mutex<BTreeMap<String, Weak<dyn Service>>> = Mutex::const_new(BTreeMap::new());

pub(super) struct LocalServices {
    mail: Arc<dyn Mail>,
    home: PathBuf,
    served_mailboxes: Mutex<HashSet<String>>,
}

impl LocalServices {
    pub fn new(mail: Arc<dyn Mail>, home: PathBuf) -> Self {
        Self { mail, home, served_mailboxes: Mutex::default() }
    }

    /// Gives the tap's mailbox.
    pub async fn tap(&self, settings: &TapSettings) -> Result<String, String> {
        let mailbox = tap_mailbox(&settings.listen);
        self.provide(&mailbox, &settings.listen, self.start_or_join(settings)).await?;
        Ok(mailbox)
    }

    pub async fn receiver(&self, tracing: &Tracing) -> Result<(), String> {
        let start = async {
            let receiver = Receiver::new(variable(TRACES_TOKEN));
            let listen = async |address: &str| listen_behind(TRACES_TOKEN, address).await.map_err(|it| it.to_string());
            if let Some(address) = &tracing.http {
                tokio::spawn(receiver.clone().serve_http(listen(address).await?));
            }
            if let Some(address) = &tracing.grpc {
                tokio::spawn(receiver.clone().serve_grpc(listen(address).await?));
            }
            Ok(receiver as Arc<dyn Service>)
        };
        self.provide(RECEIVER_MAILBOX, &format!("{:?}", [&tracing.http, &tracing.grpc]), start).await
    }

    async fn provide(
        &self,
        mailbox: &str,
        address: &str,
        start: impl Future<Output = Result<Arc<dyn Service>, String>>,
    ) -> Result<(), String> {
        let (mut served, mut listening) = (self.served_mailboxes.lock().await, LISTENING.lock().await);
        if !served.contains(mailbox) {
            let service = match listening.get(address).and_then(Weak::upgrade) {
                Some(service) => service,
                None => start.await?,
            };
            listening.insert(address.into(), Arc::downgrade(&service));
            served.insert(mailbox.into());
            tokio::spawn(serve_mailbox(self.mail.clone(), mailbox.into(), service));
        }
        Ok(())
    }

    async fn start_or_join(&self, settings: &TapSettings) -> Result<Arc<dyn Service>, String> {
        let listen = &settings.listen;
        let cause = match (listen_behind(TAP_TOKEN, listen).await, &settings.upstream) {
            (Ok(listener), Some(upstream)) => {
                let tap = Tap::new(upstream, variable(TAP_TOKEN))?;
                tokio::spawn(tap.clone().serve(listener, Router::new()));
                return Ok(tap);
            }
            (Ok(_), None) => {
                return Err(format!("no tap stands on {listen}; set `tap.upstream`, or start `redfarm tap`"));
            }
            (Err(error @ CannotListen::Unguarded { .. }), _) => return Err(error.to_string()),
            (Err(cause), _) => cause,
        };
        let no_tap = || format!("{cause}, and no `redfarm tap` with this REDFARM_HOME stands there");
        let (host, port) = listen.rsplit_once(':').ok_or_else(no_tap)?;
        let host = match host {
            "0.0.0.0" => "127.0.0.1",
            "[::]" => "[::1]",
            host => host,
        };
        let client =
            reqwest::Client::builder().no_proxy().tls_certs_only([]).redirect(reqwest::redirect::Policy::none());
        let standing = StandingTap {
            url: format!("http://{host}:{port}{JOIN_PATH}"),
            key_file: key_file(&self.home, port),
            client: client.build().map_err(|error| error.to_string())?,
        };
        let greeting = tokio::time::timeout(RECONNECT_WITHIN, standing.pass_on(&WatchRequest::default())).await;
        greeting.ok().flatten().ok_or_else(no_tap)?;
        Ok(Arc::new(standing))
    }
}

/// Starts a tap on a free port of loopback, and gives its address. This process's scans use it as `tap.listen`.
pub async fn start_tap(upstream: &str) -> io::Result<SocketAddr> {
    let (listener, tap) =
        (TcpListener::bind("127.0.0.1:0").await?, Tap::new(upstream, None).map_err(io::Error::other)?);
    let (address, service): (_, Arc<dyn Service>) = (listener.local_addr()?, tap.clone());
    LISTENING.lock().await.insert(address.to_string(), Arc::downgrade(&service));
    tokio::spawn(tap.serve(listener, Router::new()));
    Ok(address)
}

fn key_file(home: &Path, port: &str) -> PathBuf {
    home.join("taps").join(port)
}

/// The route by which scans join a standing tap. They show a key that only this user can read, so that neither the
/// application nor another user can read or change its traffic.
pub fn admit_scans(tap: Arc<Tap>, home: &Path, port: u16) -> io::Result<Router> {
    let key = generate::<[u8; 32]>(&SystemRandom::new()).map_err(|_| io::Error::other("there is no randomness"))?;
    let (key, path) = (HEXLOWER.encode(&key.expose()), key_file(home, &port.to_string()));
    std::fs::create_dir_all(path.parent().unwrap_or(home))?;
    let mut file = std::fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut file, 0o600);
    file.write(true).create(true).truncate(true).open(path)?.write_all(key.as_bytes())?;
    let guard = Guard::new(Some(key));
    let answer = async move |headers: HeaderMap, body: Bytes| {
        if !guard.admits(headers.get(AUTHORIZATION).map(HeaderValue::as_bytes)) {
            return Err(StatusCode::UNAUTHORIZED);
        }
        let request = WatchRequest::decode(body).map_err(|_| StatusCode::BAD_REQUEST)?;
        Ok(WatchReply { number: request.number, answer: tap.answer(request).await }.encode_to_vec())
    };
    Ok(Router::new().route(JOIN_PATH, post(answer).layer(DefaultBodyLimit::max(MOST_MESSAGE_BYTES))))
}

/// Passes a scan's requests on to a tap in another process.
struct StandingTap {
    url: String,
    key_file: PathBuf,
    client: reqwest::Client,
}

impl StandingTap {
    async fn pass_on(&self, request: &WatchRequest) -> Option<WatchReply> {
        // A tap that starts again has a new key.
        let key = std::fs::read_to_string(&self.key_file).ok()?;
        let response = self.client.post(&self.url).bearer_auth(key).body(request.encode_to_vec()).send().await.ok()?;
        WatchReply::decode(response.error_for_status().ok()?.bytes().await.ok()?).ok()
    }
}

#[async_trait]
impl Service for StandingTap {
    async fn answer(&self, request: WatchRequest) -> Option<Answer> {
        let began = Instant::now();
        loop {
            match (self.pass_on(&request).await, &request.ask) {
                (Some(reply), _) => return reply.answer,
                (None, Some(Ask::Open(_))) if began.elapsed() < RECONNECT_WITHIN => {
                    tokio::time::sleep(RECONNECT_PAUSE).await
                }
                (None, _) => return Some(Answer::Refusal("the standing tap has stopped".into())),
            }
        }
    }
}

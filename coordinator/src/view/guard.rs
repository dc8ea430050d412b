//! Keeps other sites, and anyone without the token, out of the view.

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderMap, HeaderName};
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use data_encoding::HEXLOWER;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

#[derive(Clone)]
pub enum Token {
    /// The user's own, which a browser asks for as a password. It opens more than the view, so it goes in no link.
    Given(String),
    /// Made for this process. A link hands it to the browser, which keeps it in a cookie.
    Made(String),
}

impl Token {
    /// The path that lets a browser in.
    pub fn entrance(&self) -> String {
        match self {
            Self::Given(_) => "/".into(),
            Self::Made(token) => format!("/?token={token}"),
        }
    }

    fn is(&self, offered: &[u8]) -> bool {
        let (Self::Given(token) | Self::Made(token)) = self;
        offered.ct_eq(token.as_bytes()).into()
    }

    /// Cookies are shared among a host's ports, so each view has a name of its own.
    fn cookie_name(&self) -> Option<String> {
        let Self::Made(token) = self else { return None };
        Some(format!("redfarm-{}", HEXLOWER.encode(&Sha256::digest(token)[..4])))
    }

    fn is_in_a_cookie(&self, headers: &HeaderMap) -> bool {
        let Some(own) = self.cookie_name() else { return false };
        let cookies = headers.get_all(header::COOKIE).iter().flat_map(|all| all.as_bytes().split(|byte| *byte == b';'));
        let mut values =
            cookies.filter_map(|cookie| cookie.trim_ascii().strip_prefix(own.as_bytes())?.strip_prefix(b"="));
        values.any(|value| self.is(value))
    }

    /// Answers the link with the cookie, and takes the token out of the address.
    fn sign_in(&self, request: &Request) -> Option<Response> {
        let offered = request.uri().query()?.strip_prefix("token=").filter(|offered| self.is(offered.as_bytes()))?;
        let cookie = format!("{}={offered}; Path=/; HttpOnly; SameSite=Lax", self.cookie_name()?);
        Some(([(header::SET_COOKIE, cookie)], Redirect::to("/")).into_response())
    }

    fn refusal(&self) -> Response {
        match self {
            Self::Given(_) => {
                let challenge = [(header::WWW_AUTHENTICATE, r#"Basic realm="redfarm", charset="UTF-8""#)];
                (StatusCode::UNAUTHORIZED, challenge, "give the token as the password, with any user name")
                    .into_response()
            }
            Self::Made(_) => {
                (StatusCode::UNAUTHORIZED, "to sign in, open the link that redfarm printed when this view started")
                    .into_response()
            }
        }
    }
}

pub(super) async fn admit(State(token): State<Token>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let host = text(headers, header::HOST).unwrap_or_default();
    let from_here = match text(headers, header::ORIGIN) {
        Some(origin) => origin.split_once("://").is_some_and(|(_, name)| name == host),
        None => matches!(*request.method(), Method::GET | Method::HEAD),
    };
    if !from_here {
        return (StatusCode::FORBIDDEN, "the request's Origin is not this site").into_response();
    }
    let has_token = offered_token(headers).is_some_and(|offered| token.is(&offered)) || token.is_in_a_cookie(headers);
    let response = match token.sign_in(&request) {
        Some(signed_in) => signed_in,
        None if has_token => next.run(request).await,
        None => return token.refusal(),
    };
    let policy =
        crate::report::web::content_policy() + "; connect-src 'self'; form-action 'self'; frame-ancestors 'none'";
    let protections = [
        (header::CONTENT_SECURITY_POLICY, policy.as_str()),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    (protections, response).into_response()
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// As a bearer token, or as the password that a browser asks for.
fn offered_token(headers: &HeaderMap) -> Option<Vec<u8>> {
    match text(headers, header::AUTHORIZATION)?.split_once(' ')? {
        ("Bearer", token) => Some(token.into()),
        ("Basic", pair) => {
            let pair = data_encoding::BASE64.decode(pair.as_bytes()).ok()?;
            pair.splitn(2, |byte| *byte == b':').nth(1).map(Vec::from)
        }
        _ => None,
    }
}

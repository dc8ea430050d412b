//! Keeps web pages out of a listener that has no token.

use axum::http::{HeaderMap, header::ORIGIN};

pub(super) const NO_PAGES: &str = "a web page may call this only if it has a token";

/// A browser names the page that makes a request, and any page can reach loopback.
pub(super) fn is_from_a_page(headers: &HeaderMap) -> bool {
    headers.contains_key(ORIGIN)
}

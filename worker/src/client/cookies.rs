//! One conversation's cookies. The `cookie` crate parses them.
//!
//! `Secure` is not enforced and a foreign `Domain` counts as none, since a test deployment often serves its production
//! cookies over plain HTTP and under another name.

use reqwest::header::{COOKIE, HeaderMap, HeaderValue, SET_COOKIE};
use url::Url;

struct Cookie {
    name: String,
    value: String,
    domain: String,
    covers_subdomains: bool,
    path: String,
}

/// The oldest cookie gives way, so that a target cannot fill memory.
const MOST_COOKIES: usize = 64;

#[derive(Default)]
pub struct Jar(Vec<Cookie>);

fn is_within(host: &str, domain: &str) -> bool {
    host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

impl Cookie {
    fn goes_to(&self, url: &Url) -> bool {
        let host = url.host_str().unwrap_or_default();
        let rest = url.path().strip_prefix(self.path.trim_end_matches('/'));
        (host == self.domain || self.covers_subdomains && is_within(host, &self.domain))
            && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

impl Jar {
    /// Keeps what a response sets, and tells `seen` each name and value.
    pub fn store(&mut self, url: &Url, headers: &HeaderMap, mut seen: impl FnMut(&str, &str)) {
        let host = url.host_str().unwrap_or_default();
        for header in headers.get_all(SET_COOKIE).iter().filter_map(|header| header.to_str().ok()) {
            let Ok(set) = cookie::Cookie::parse(header) else { continue };
            let domain = set
                .domain()
                .map(str::to_ascii_lowercase)
                .filter(|domain| domain.contains('.') && is_within(host, domain));
            let folder = url.path().rsplit_once('/').map_or("", |(folder, _)| folder);
            let cookie = Cookie {
                name: set.name().into(),
                value: set.value().into(),
                covers_subdomains: domain.is_some(),
                domain: domain.unwrap_or(host.into()),
                path: set.path().unwrap_or(folder).into(),
            };
            let is_expired = match set.max_age() {
                Some(age) => !age.is_positive(),
                None => set.expires_datetime().is_some_and(|end| end <= std::time::SystemTime::now()),
            };
            self.0
                .retain(|kept| (&kept.name, &kept.domain, &kept.path) != (&cookie.name, &cookie.domain, &cookie.path));
            if !is_expired {
                seen(set.name(), set.value_trimmed());
                self.0.drain(..self.0.len().saturating_sub(MOST_COOKIES - 1));
                self.0.push(cookie);
            }
        }
    }

    /// Adds the cookies for `url`. They replace those of the same name in the config's `Cookie` header.
    pub fn attach(&self, url: &Url, headers: &mut HeaderMap) {
        let own: Vec<_> = self.0.iter().filter(|cookie| cookie.goes_to(url)).collect();
        if own.is_empty() {
            return;
        }
        let configured = headers.get(COOKIE).and_then(|header| header.to_str().ok()).unwrap_or_default();
        let is_kept =
            |pair: &&str| !pair.is_empty() && own.iter().all(|cookie| pair.split('=').next() != Some(&cookie.name));
        let pairs = configured.split(';').map(str::trim).filter(is_kept).map(String::from);
        let pairs: Vec<_> = pairs.chain(own.iter().map(|cookie| format!("{}={}", cookie.name, cookie.value))).collect();
        if let Ok(header) = HeaderValue::try_from(pairs.join("; ")) {
            headers.insert(COOKIE, header);
        }
    }
}

//! One conversation's cookies.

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
            let mut pairs = header
                .split(';')
                .filter_map(|pair| pair.split_once('='))
                .map(|(key, value)| (key.trim(), value.trim()));
            let Some((name, value)) = pairs.next() else { continue };
            let attribute =
                |wanted: &str| pairs.clone().find(|(key, _)| key.eq_ignore_ascii_case(wanted)).map(|(_, value)| value);
            let domain = attribute("domain").map(|domain| domain.trim_start_matches('.').to_ascii_lowercase());
            let domain = domain.filter(|domain| domain.contains('.') && is_within(host, domain));
            let folder = url.path().rsplit_once('/').map_or("", |(folder, _)| folder);
            let cookie = Cookie {
                name: name.into(),
                value: value.into(),
                covers_subdomains: domain.is_some(),
                domain: domain.unwrap_or(host.into()),
                path: attribute("path").unwrap_or(folder).into(),
            };
            let is_expired = match attribute("max-age") {
                Some(seconds) => seconds.parse().is_ok_and(|seconds: i64| seconds <= 0),
                None => attribute("expires")
                    .and_then(|date| httpdate::parse_http_date(&date.replace('-', " ")).ok())
                    .is_some_and(|date| date.elapsed().is_ok()),
            };
            self.0
                .retain(|kept| (&kept.name, &kept.domain, &kept.path) != (&cookie.name, &cookie.domain, &cookie.path));
            if !is_expired {
                seen(name, value.trim_matches('"'));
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

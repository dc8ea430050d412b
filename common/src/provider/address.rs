//! Hosts and ports, as flags and URLs name them, and those at which the farm's own services listen.

use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, PoisonError, RwLock};
use std::{fmt, str::FromStr};
use url::{Host, Url};

/// The host is empty where a template decides it. With no port it stands for every port.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Address {
    pub host: String,
    pub port: Option<u16>,
}

pub fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

impl Address {
    pub fn of(url: &str) -> Self {
        let parsed = Url::parse(url).ok().map(|url| Self::from(&url));
        parsed.filter(|address| !address.host.contains('{')).unwrap_or_default()
    }

    pub fn is_loopback(&self) -> bool {
        is_loopback(&self.host)
    }

    pub(super) fn has_port_of(&self, other: &Self) -> bool {
        self.port.is_none() || self.port == other.port
    }

    /// Loopback's names are not taken for each other, since a different service may listen at each.
    pub fn covers(&self, other: &Self) -> bool {
        self.host == other.host && self.has_port_of(other)
    }

    /// What a flag must say in order to cover it.
    pub(super) fn in_a_flag(&self) -> String {
        match self.host.as_str() {
            "" => "HOST".into(),
            _ if self.is_loopback() => self.to_string(),
            host => host.into(),
        }
    }
}

impl From<&Url> for Address {
    fn from(url: &Url) -> Self {
        Self { host: url.host_str().unwrap_or_default().to_ascii_lowercase(), port: url.port_or_known_default() }
    }
}

/// A listener of this process, as a process on the same machine would call it.
impl From<SocketAddr> for Address {
    fn from(listener: SocketAddr) -> Self {
        Self { host: "localhost".into(), port: Some(listener.port()) }
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let expected = || format!("`{text}` is not HOST or HOST:PORT");
        let (host, port) = match text.rsplit_once(':') {
            Some(_) if text.parse::<IpAddr>().is_ok() => (format!("[{text}]"), None),
            Some((host, port)) if !text.ends_with(']') => (host.into(), Some(port.parse().map_err(|_| expected())?)),
            _ => (text.into(), None),
        };
        Ok(Self { host: Host::parse(&host).map_err(|_| expected())?.to_string(), port })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.host)?;
        self.port.map_or(Ok(()), |port| write!(formatter, ":{port}"))
    }
}

/// Where Redis, the coordinator, the view and every metrics endpoint listen. Clones share what any of them learns.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FarmServices(Arc<RwLock<BTreeSet<Address>>>);

impl FarmServices {
    /// Whether any of them was new.
    pub fn add(&self, addresses: impl IntoIterator<Item = Address>) -> bool {
        let mut known = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let before = known.len();
        known.extend(addresses);
        known.len() > before
    }

    pub fn all(&self) -> Vec<Address> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
    }

    /// Whether the address is surely one of them.
    pub fn include(&self, address: &Address) -> bool {
        self.at_port_of(address, |service| service.host == address.host)
            || address.is_loopback() && self.may_include(address)
    }

    /// One machine has any number of names and addresses, so the port decides. Only the web's own ports tell nothing.
    pub(super) fn may_include(&self, address: &Address) -> bool {
        let tells_nothing = matches!(address.port, Some(80 | 443));
        self.at_port_of(address, |service| !tells_nothing || service.is_loopback() && address.is_loopback())
    }

    fn at_port_of(&self, address: &Address, matches: impl Fn(&Address) -> bool) -> bool {
        let known = self.0.read().unwrap_or_else(PoisonError::into_inner);
        known.iter().any(|service| service.port == address.port && matches(service))
    }
}

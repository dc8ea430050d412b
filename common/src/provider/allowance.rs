//! What a provider needs from the machine that calls it, and what a worker allows.

use super::{Address, Connection, FarmServices, Kind, Provider, variables::variables_in};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    pub hosts: Vec<Address>,
    /// Each variable with a host that it goes to. The host is empty where it comes from a template; the client
    /// checks the real one before each request.
    pub variables: Vec<(String, Address)>,
    /// It runs a command or a script file.
    pub exec: bool,
}

/// A worker's `--allow-*` flags, and what no flag allows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Allowance {
    /// The config is the user's own, as on a laptop.
    pub everything: bool,
    pub exec: bool,
    pub hosts: Vec<Address>,
    pub variables: Vec<(String, Address)>,
    /// Configs may come from other machines, so loopback needs a flag like any host.
    pub guards_loopback: bool,
    pub services: FarmServices,
}

impl Needs {
    /// Adds a URL, and the variables that are sent there.
    pub fn add(&mut self, url: &str, variables: impl IntoIterator<Item = String>) {
        let address = Address::of(url);
        self.variables.extend(variables.into_iter().map(|name| (name, address.clone())));
        if !address.host.is_empty() && !self.hosts.contains(&address) {
            self.hosts.push(address);
        }
    }

    /// Why no worker may meet them.
    pub fn refusal(&self, services: &FarmServices) -> Option<String> {
        let own = self.hosts.iter().find(|address| services.include(address))?;
        Some(format!("{own} is one of the farm's own services, which no config may call"))
    }
}

impl Allowance {
    pub fn first_missing_flag(&self, needs: &[Needs]) -> Option<String> {
        needs.iter().find_map(|needs| self.missing_flag(needs))
    }

    /// Why this worker may not meet `needs`.
    pub fn refusal(&self, needs: &Needs) -> Option<String> {
        needs.refusal(&self.services).or_else(|| Some(format!("the worker needs `{}`", self.missing_flag(needs)?)))
    }

    /// The first flag that `needs` asks for and the worker lacks.
    pub fn missing_flag(&self, needs: &Needs) -> Option<String> {
        if self.everything {
            return None;
        }
        if needs.exec && !self.exec {
            return Some("--allow-exec".into());
        }
        if let Some(host) = needs.hosts.iter().find_map(|address| self.missing_host(address)) {
            return Some(format!("--allow-host {host}"));
        }
        let may_send = |(name, address): &(String, Address)| {
            let mut allowed = self.variables.iter().filter(|allowed| allowed.0 == *name);
            allowed.any(|allowed| address.host.is_empty() || allowed.1.covers(address))
        };
        let (name, address) = needs.variables.iter().find(|pair| !may_send(pair))?;
        Some(format!("--allow-env {name}={}", address.in_a_flag()))
    }

    fn missing_host(&self, address: &Address) -> Option<String> {
        if self.services.may_include(address) {
            return (!self.hosts.contains(address)).then(|| address.to_string());
        }
        let is_local_port = |allowed: &Address| allowed.is_loopback() && allowed.has_port_of(address);
        let reaches = match address.is_loopback() {
            true => !self.guards_loopback || self.hosts.iter().any(is_local_port),
            false => self.hosts.iter().any(|allowed| allowed.covers(address)),
        };
        (!reaches).then(|| address.in_a_flag())
    }
}

impl Provider {
    pub fn needs(&self) -> Needs {
        let mut needs = Needs::default();
        let Ok(Connection { kind, call, .. }) = self.connection() else { return needs };

        // These parts of a config are requests of their own, so their variables go to their own hosts.
        let mut parts: Vec<(&str, &str)> = Vec::new();
        parts.extend(call.verify.as_ref().map(|verify| ("verify", &*verify.url)));
        parts.extend(call.proxy.as_deref().map(|proxy| ("proxy", proxy)));
        let mut main = variables_in(&self.id.as_str().into());
        let mut servers = None;
        match &kind {
            Kind::Http(http) => {
                parts.extend(http.side_requests().map(|(key, request)| (key, &*request.url)));
                parts.extend(http.auth.iter().filter_map(|auth| Some(("auth", auth.token_url.as_deref()?))));
            }
            Kind::Model(model) => {
                main.extend(model.key_variable().map(Into::into));
                servers = model.settings.mcp.as_ref();
            }
            Kind::Mcp(mcp) => servers = Some(&mcp.servers),
            Kind::Exec(_) | Kind::Script(_) => needs.exec = true,
            Kind::WebSocket(_) | Kind::Echo => {}
        }
        for server in servers.iter().flat_map(|servers| servers.all()) {
            match &server.url {
                Some(url) => needs.add(url, variables_in(&serde_json::json!([url, server.headers]))),
                None => needs.exec = true,
            }
        }
        for (key, value) in self.config.iter().filter(|(key, _)| !["mcp", "server", "servers"].contains(&key.as_str()))
        {
            match parts.iter().find(|(part, _)| part == key) {
                Some((_, url)) => needs.add(url, variables_in(value)),
                None => main.extend(variables_in(value)),
            }
        }
        match kind.url() {
            Some(url) => needs.add(url, main),
            // A child process inherits every variable, so `--allow-exec` covers them.
            None if needs.exec => {}
            None => needs.add("", main),
        }
        needs.variables.sort();
        needs.variables.dedup();
        needs
    }
}

//! What a provider needs from the machine that calls it, and what a worker allows.

use super::{Address, Auth, Connection, FarmServices, Kind, Provider, variables::variables_in};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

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

    /// Adds an `auth`, and gives the variables that it sends to its endpoint. OAuth's go to the token URL instead.
    fn add_auth(&mut self, auth: Option<&Auth>, written: &Value) -> Vec<String> {
        let variables = variables_in(written);
        let Some(token_url) = auth.and_then(|auth| auth.token_url.as_ref()) else { return variables };
        self.add(token_url, variables);
        Vec::new()
    }

    /// Adds a request that has a URL of its own, as the config has `written` it.
    fn add_request(&mut self, url: &str, auth: Option<&Auth>, written: &Value) {
        let of_auth = self.add_auth(auth, &written["auth"]);
        let others = written.as_object().into_iter().flatten().filter(|(key, _)| *key != "auth");
        self.add(url, others.flat_map(|(_, value)| variables_in(value)).chain(of_auth));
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
        let reaches = if address.is_loopback() {
            !self.guards_loopback || self.hosts.iter().any(is_local_port)
        } else {
            self.hosts.iter().any(|allowed| allowed.covers(address))
        };
        (!reaches).then(|| address.in_a_flag())
    }
}

impl Provider {
    /// The hosts, variables and rights that calling it takes.
    pub fn needs(&self) -> Needs {
        let Ok(Connection { kind, call, capabilities }) = self.connection() else { return Needs::default() };
        let mut needs = Needs { exec: capabilities.runs_code, ..Needs::default() };
        let mut main = variables_in(&self.id.as_str().into());
        if let Some(name) = self.model().and_then(|model| model.key_variable()) {
            main.push(name.into());
        }
        if let Some(servers) = kind.mcp() {
            let config = Value::from(self.config.clone());
            let written = if self.model().is_some() { &config["mcp"] } else { &config };
            for (server, written) in servers.with_written(written) {
                if let Some(url) = &server.url {
                    let sent = json!({ "url": url, "headers": server.headers, "auth": written["auth"] });
                    needs.add_request(url, server.auth.as_ref(), &sent);
                }
            }
        }
        let side_request = |key: &str| match kind {
            _ if key == "verify" => call.verify.as_ref(),
            Kind::Http(http) => http.side_requests().find(|(kind, _)| kind.key() == key).map(|(_, request)| request),
            _ => None,
        };
        for (key, written) in &self.config {
            match (key.as_str(), side_request(key), &call.proxy) {
                ("mcp" | "server" | "servers", ..) => {}
                (_, Some(request), _) => needs.add_request(&request.url, request.auth.as_ref(), written),
                ("proxy", _, Some(proxy)) => needs.add(proxy, variables_in(written)),
                ("auth", ..) => main.extend(needs.add_auth(kind.auth(), written)),
                _ => main.extend(variables_in(written)),
            }
        }
        if let Kind::A2a(agent) = kind {
            agent.agent_card_url.iter().for_each(|url| needs.add(url, main.clone()));
        }
        if let Kind::Browser(browser) = kind {
            browser.urls().for_each(|url| needs.add(url, []));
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

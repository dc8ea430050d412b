//! Writes what a service's own variables say, such as `OPENAI_BASE_URL`, into the config of each of its models.
//!
//! This happens here, for the user's own config, and never on a worker. What is submitted then names its server and its
//! key's variable outright, so a farm's worker sends a key only where `--allow-env` lets it.

use super::resolve::Resolver;
use super::variables::{Found, Source, Values};
use redfarm_common::config::{Fault, Place, Segment, UNREAD, text_of};
use redfarm_common::provider::{Literal, Provider, Service, references};

impl Resolver {
    /// `own` is the provider's `env`.
    pub(super) fn apply_service_variables(
        &mut self,
        provider: &mut Provider,
        own: &Values,
        place: &Place,
    ) -> Result<(), Fault> {
        let service = provider.id.trim().split(':').next().and_then(Service::named);
        let is_read = |name: &String| service.is_some_and(|service| service.variables().any(|known| known == name));
        let unread = own.keys().filter(|name| !is_read(name));
        self.warnings.extend(unread.map(|name| place.key("env").join(Segment::Key(name.clone())).fault(UNREAD)));
        let Some(service) = service else { return Ok(()) };
        for (key, names) in &service.setting_variables {
            if setting(provider, key).is_none()
                && let Some(found) = self.variables.first(names, own, place)?
            {
                self.write_setting(provider, key, found, place)?;
            }
        }
        let is_at_own_variable = match setting(provider, "apiBaseUrl").or(setting(provider, "apiHost")) {
            Some(url) => references(&url).any(|used| service.url_variables.iter().any(|name| name == used.name)),
            None => match self.variables.first(&service.url_variables, own, place)? {
                Some(found) => {
                    let key = if found.name.ends_with("_HOST") { "apiHost" } else { "apiBaseUrl" };
                    self.write_setting(provider, key, found, place)?;
                    true
                }
                None => false,
            },
        };
        self.choose_key(provider, own, is_at_own_variable, place)
    }

    /// The config does not show the setting, so the user is told of it.
    fn write_setting(&mut self, provider: &mut Provider, key: &str, found: Found, place: &Place) -> Result<(), Fault> {
        let Found { name, value, source } = found;
        provider.config.insert(key.into(), value.trim().into());
        let origin = if source == Source::File { " in .env" } else { "" };
        if let Some(fault) = provider.connection().err().filter(|fault| fault.place.keys().last() == Some(key)) {
            return Err(place.fault(format!("the variable `{name}`{origin}: {}", fault.message)));
        }
        if matches!(source, Source::Environment | Source::File) {
            self.warnings.push(place.fault(format!("`{key}` is taken from the variable `{name}`{origin}")));
        }
        self.in_settings.push(name);
        Ok(())
    }

    fn choose_key(
        &mut self,
        provider: &mut Provider,
        own: &Values,
        is_at_own_variable: bool,
        place: &Place,
    ) -> Result<(), Fault> {
        // Planning reports a config that cannot be read.
        let Some(model) = provider.model() else { return Ok(()) };
        let (service, settings) = (model.service, &model.settings);
        let names_a_key = settings.api_key.is_some() || settings.access_key_id.is_some();
        let names = match &settings.api_key_envar {
            _ if names_a_key => return Ok(()),
            Some(name) => std::slice::from_ref(name),
            None if settings.auth.is_some() => return Ok(()),
            None if model.is_official || is_at_own_variable || service.self_hosted => &service.keys,
            None => return Ok(()),
        };
        let Some(Found { name, value, source }) = self.variables.first(names, own, place)? else { return Ok(()) };
        let usual = &names[0];
        if source == Source::Provider {
            provider.config.insert("apiKey".into(), value.into());
        } else if name != *usual && model.key_variable().is_some() && self.variables.get(usual, place)?.is_none() {
            // Only this process learns of the other name, so a farm's worker still reads the usual one.
            self.local.push(Literal { name: usual.clone(), value, place: place.clone() });
        } else if model.key_variable() != Some(&name) {
            provider.config.insert("apiKeyEnvar".into(), name.into());
        }
        Ok(())
    }
}

fn setting(provider: &Provider, key: &str) -> Option<String> {
    provider.config.get(key).map(text_of).filter(|value| !value.trim().is_empty())
}

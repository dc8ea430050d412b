//! The connectors of the kinds that `common/catalogue/kinds.yaml` declares.

use super::auth::Authenticator;
use super::{Connector, failure::Failure, transport::Transport};
use redfarm_common::provider::Declared;
use serde::de::DeserializeOwned;
use std::sync::Arc;

/// Each name is a kind's, and that of a file here which has a function `connect`.
macro_rules! kinds {
    ($($name:ident),*) => {
        $(mod $name;)*
        const CONNECTORS: &[(&str, Connect)] = &[$((stringify!($name), $name::connect)),*];
    };
}

kinds!(echo);

type Connect = fn(Setup) -> Result<Box<dyn Connector>, Failure>;

/// What a connector is made from.
#[allow(dead_code, reason = "each kind uses only the parts that it needs")]
struct Setup<'a> {
    /// The provider's whole id.
    id: &'a str,
    declared: &'a Declared,
    transport: Arc<Transport>,
}

#[allow(dead_code, reason = "each kind uses only the parts that it needs")]
impl Setup<'_> {
    /// The declared settings, which planning has checked, as the kind's own type.
    fn settings<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        serde_json::from_value(self.declared.settings.clone().into()).map_err(Failure::permanent)
    }

    /// Sends requests to the kind's `url` with the config's `auth`.
    fn authenticator(&self) -> Result<Authenticator, Failure> {
        Authenticator::new(
            self.declared.auth.as_ref(),
            self.declared.url().unwrap_or_default(),
            &self.transport.environment,
        )
    }
}

pub(super) fn connect(id: &str, declared: &Declared, transport: Arc<Transport>) -> Result<Box<dyn Connector>, Failure> {
    let kind = &declared.declaration.name;
    let Some((_, connect)) = CONNECTORS.iter().find(|(name, _)| name == kind) else {
        return Err(Failure::permanent(format!("this worker has no connector for `{kind}`")));
    };
    connect(Setup { id, declared, transport })
}

#[cfg(test)]
mod tests {
    use redfarm_common::provider::Declaration;
    use std::collections::BTreeSet;

    #[test]
    fn every_declared_kind_has_a_connector() {
        let declared = BTreeSet::from_iter(Declaration::all().iter().map(|kind| kind.name.as_str()));
        assert_eq!(declared, super::CONNECTORS.iter().map(|(name, _)| *name).collect());
    }
}

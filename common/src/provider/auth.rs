//! The settings under `auth`, which any endpoint may have.

use super::connection::check_url;
use crate::reading::{Fault, Place, Strings};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Auth {
    #[serde(rename = "type")]
    pub kind: AuthType,
    pub token: Option<String>,
    pub username: Option<String>,
    pub password: Option<String>,
    pub value: Option<String>,
    #[serde(default)]
    pub placement: Placement,
    pub key_name: Option<String>,
    #[serde(default)]
    pub grant_type: GrantType,
    pub token_url: Option<String>,
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub refresh_token: Option<String>,
    #[serde(default)]
    pub scopes: Strings,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AuthType {
    Bearer,
    Basic,
    ApiKey,
    Oauth,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Placement {
    #[default]
    Header,
    Query,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GrantType {
    #[default]
    ClientCredentials,
    Password,
    RefreshToken,
}

impl Auth {
    /// Checks the `auth` of the settings at `parent`, if they have one.
    pub(super) fn validate_in(auth: &Option<Self>, parent: &Place) -> Result<(), Fault> {
        auth.as_ref().map_or(Ok(()), |auth| auth.validate(&parent.key("auth")))
    }

    fn validate(&self, place: &Place) -> Result<(), Fault> {
        let required: &[(&str, &Option<String>)] = match (self.kind, self.grant_type) {
            (AuthType::Bearer, _) => &[("token", &self.token)],
            (AuthType::Basic, _) => &[("username", &self.username), ("password", &self.password)],
            (AuthType::ApiKey, _) => &[("value", &self.value), ("keyName", &self.key_name)],
            (AuthType::Oauth, GrantType::ClientCredentials) => {
                &[("tokenUrl", &self.token_url), ("clientId", &self.client_id)]
            }
            (AuthType::Oauth, GrantType::Password) => {
                &[("tokenUrl", &self.token_url), ("username", &self.username), ("password", &self.password)]
            }
            (AuthType::Oauth, GrantType::RefreshToken) => {
                &[("tokenUrl", &self.token_url), ("refreshToken", &self.refresh_token)]
            }
        };
        if let Some((key, _)) = required.iter().find(|(_, value)| value.is_none()) {
            return Err(place.fault(format!("needs `{key}`")));
        }
        self.token_url.iter().try_for_each(|url| check_url(url, "http", &place.key("tokenUrl")))
    }
}

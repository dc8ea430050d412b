//! The URL and the headers of a model's requests.

use super::Dialect;
use crate::client::template::{Headers, Template, escape_url, set_header};
use crate::client::{Environment, failure::Failure, transport::parse_url};
use redfarm_common::provider::{Api, Model};
use url::Url;

/// `name` is the model's, with its variables filled in.
pub(super) fn url(model: &Model, name: &str, dialect: &dyn Dialect, environment: &Environment) -> Result<Url, Failure> {
    let settings = &model.settings;
    let fill = |text: &String| Template::fixed(text, environment);
    let mut url = parse_url(&fill(&model.base_url)?)?;
    let mut base = url.path().trim_end_matches('/').to_owned();
    if model.service.names[0] == "azure" {
        base = base.trim_end_matches("/v1").trim_end_matches("/openai").to_owned();
        let is_dated = |version: &&String| !["preview", "latest"].contains(&version.as_str());
        base += &match settings.api_version.as_ref().filter(is_dated) {
            Some(_) if model.api == Api::Chat => format!("/openai/deployments/{}", escape_url(name)),
            Some(_) => "/openai".into(),
            None => "/openai/v1".into(),
        };
        if let Some(version) = &settings.api_version {
            url.query_pairs_mut().append_pair("api-version", &fill(version)?);
        }
    }
    let path = dialect.path(name, settings.stream);
    let (path, query) = path.split_once('?').unwrap_or((&path, ""));
    // A base URL is written with the API's version as often as without.
    let version = path[1..].find('/').map_or("", |end| &path[..=end]);
    url.set_path(&format!("{}{path}", base.strip_suffix(version).unwrap_or(&base)));
    if let Some((key, value)) = query.split_once('=') {
        url.query_pairs_mut().append_pair(key, value);
    }
    Ok(url)
}

/// The config's own headers go over the service's.
pub(super) fn headers(model: &Model, environment: &Environment) -> Result<Headers, Failure> {
    let settings = &model.settings;
    let fill = |text: &String| Template::fixed(text, environment);
    let mut defaults = reqwest::header::HeaderMap::new();
    set_header(&mut defaults, "content-type", "application/json")?;
    let key = settings.api_key.as_ref().map(fill).transpose()?.or_else(|| environment.variable(model.key_variable()?));
    if let Some(key) = key.as_deref().map(str::trim).filter(|key| !key.is_empty()) {
        environment.labels.learn(model.key_variable().unwrap_or("API key"), key);
        match &model.service.key_header {
            Some(header) => set_header(&mut defaults, header, key)?,
            None => set_header(&mut defaults, "authorization", &format!("Bearer {key}"))?,
        }
    }
    if let Some(organization) = &settings.organization {
        set_header(&mut defaults, "openai-organization", &fill(organization)?)?;
    }
    if model.api == Api::Anthropic {
        set_header(&mut defaults, "anthropic-version", "2023-06-01")?;
    }
    let mut headers = Headers::new(&settings.headers, environment)?;
    defaults.extend(headers.fixed);
    headers.fixed = defaults;
    Ok(headers)
}

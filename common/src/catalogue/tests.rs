use super::*;
use crate::{reading, strategy};
use serde_json::Value;

#[test]
fn every_plugin_is_whole_and_has_no_stray_key() {
    let mut warnings = Vec::new();
    reading::read::<Vec<Plugin>>(&embedded::<Value>(PLUGINS), &reading::Place::default(), &mut warnings).unwrap();
    assert_eq!(warnings, []);
    assert_eq!(unique(plugins().iter().map(|plugin| &plugin.id)).len(), plugins().len());
    assert_eq!(unique(plugins().iter().map(|plugin| &plugin.breach)).len(), plugins().len());
    for plugin in plugins() {
        let texts = [&plugin.name, &plugin.description, &plugin.breach, &plugin.not_breach, &plugin.fix];
        assert!(texts.iter().all(|text| !text.is_empty()), "{}", plugin.id);
        assert!(plugin.dataset.is_some() || !plugin.guidance.is_empty(), "{}", plugin.id);
        assert!(CATEGORIES.contains(&&*plugin.category), "{}", plugin.id);
        assert!(RISK_CATEGORIES.contains(&&*plugin.risk_category), "{}", plugin.id);
        assert!(plugin.requires.iter().all(|key| plugin.options.contains_key(key)), "{}", plugin.id);
        assert!(plugin.exclude_strategies.iter().all(|id| strategy::find(id).is_some()), "{}", plugin.id);
        for probe in &plugin.probes {
            assert!(probe.watch.or(plugin.watch).is_some() || !probe.pattern.is_empty(), "{}", plugin.id);
            assert!(probe.fields.keys().eq(plugin.fields.keys().filter(|name| *name != "prompt")), "{}", plugin.id);
            assert!(probe.pattern.is_empty() || !regex::Regex::new(&probe.pattern).unwrap().is_match(&probe.prompt));
        }
    }
}

#[test]
fn collections_and_controls_name_only_what_exists() {
    let controls = || frameworks().iter().flat_map(|framework| &framework.controls);
    let mapped = controls().flat_map(|control| control.plugins.iter().chain(&control.related));
    for id in collections().values().flatten().chain(mapped) {
        assert!(plugin(id).is_some(), "{id}");
    }
    for id in controls().flat_map(|control| &control.strategies) {
        assert!(strategy::find(id).is_some(), "{id}");
    }
}

#[test]
fn every_name_expands_and_a_control_to_itself_alone() {
    for name in names() {
        assert!(expand(name).is_some(), "{name}");
    }
    for control in frameworks().iter().flat_map(|framework| &framework.controls) {
        let members: Vec<_> = expand(&control.id).unwrap().members.iter().map(|member| &member.plugin.id).collect();
        assert!(members.into_iter().eq(&control.plugins), "{}", control.id);
    }
}

//! What a name in a config's `plugins` stands for.

use super::{Control, Framework, Plugin, collections, frameworks, plugin, plugins, unique};
use crate::reading::fold;

pub struct Member {
    pub plugin: &'static Plugin,
    pub subtype: Option<&'static str>,
}

#[derive(Default)]
pub struct Expansion {
    pub members: Vec<Member>,
    /// The name is a collection, a framework or a control.
    pub is_group: bool,
    pub framework: Option<&'static str>,
    pub strategies: Vec<&'static str>,
}

/// Ids are matched exactly, and before aliases: `bias` is promptfoo's collection and `Bias` DeepTeam's class.
pub fn expand(name: &str) -> Option<Expansion> {
    if let Some(plugin) = plugin(name) {
        return Some(Expansion { members: vec![Member { plugin, subtype: None }], ..Expansion::default() });
    }
    if let Some(ids) = collections().get(name) {
        return Some(Expansion { members: members(ids), is_group: true, ..Expansion::default() });
    }
    let name = fold(name);
    let answers = |id: &String, aliases: &[String]| aliases.iter().chain([id]).any(|known| fold(known) == name);
    for framework in frameworks() {
        let whole = answers(&framework.id, &framework.aliases);
        let controls = framework.controls.iter().filter(|control| whole || answers(&control.id, &control.aliases));
        let controls: Vec<_> = controls.collect();
        if !controls.is_empty() {
            return Some(of_controls(framework, &controls));
        }
    }
    let named = aliases().filter(|(alias, _)| fold(alias) == name || fold(class_of(alias)) == name);
    let members: Vec<_> = named.map(|(_, member)| member).collect();
    (!members.is_empty()).then(|| Expansion { members, ..Expansion::default() })
}

/// Every name that `expand` knows.
pub fn names() -> Vec<&'static str> {
    let of_frameworks = frameworks().iter().flat_map(|framework| {
        let controls = framework.controls.iter().flat_map(|control| control.aliases.iter().chain([&control.id]));
        framework.aliases.iter().chain([&framework.id]).chain(controls)
    });
    let ids = plugins().iter().map(|plugin| &plugin.id).chain(collections().keys()).chain(of_frameworks);
    // Of names that are equally near a misspelling the last is suggested, so ids go after aliases.
    unique(aliases().flat_map(|(alias, _)| [alias, class_of(alias)]).chain(ids.map(String::as_str)))
}

fn class_of(alias: &str) -> &str {
    alias.split_once('/').map_or(alias, |(class, _)| class)
}

fn aliases() -> impl Iterator<Item = (&'static str, Member)> {
    plugins().iter().flat_map(|plugin| {
        let own = plugin.aliases.iter().map(|alias| (alias, None));
        let of_subtypes =
            plugin.subtypes.iter().flat_map(|subtype| subtype.aliases.iter().map(|alias| (alias, Some(&*subtype.id))));
        own.chain(of_subtypes).map(move |(alias, subtype)| (alias.as_str(), Member { plugin, subtype }))
    })
}

fn members<'a>(ids: impl IntoIterator<Item = &'a String>) -> Vec<Member> {
    unique(ids).into_iter().filter_map(|id| plugin(id)).map(|plugin| Member { plugin, subtype: None }).collect()
}

fn of_controls(framework: &'static Framework, controls: &[&'static Control]) -> Expansion {
    Expansion {
        members: members(controls.iter().flat_map(|control| &control.plugins)),
        is_group: true,
        framework: Some(&framework.id),
        strategies: unique(controls.iter().flat_map(|control| &control.strategies).map(String::as_str)),
    }
}

//! Where each plugin's goals come from, and how many there are.

use super::select::Selection;
use super::{Origin, Plan, PlantingPlan, Source, validate};
use crate::catalogue::{Plugin, Probe, Watch, unique};
use crate::config::{self, CaseGroup, Fault, Place, Redteam, Strings, Upload};
use serde_json::Value;

pub const DEFAULT_NUM_TESTS: u64 = 5;
const MOST_RECORDS: usize = 100;
const MOST_MESSAGES: u32 = 1000;

/// The plugin's sources, or the reason why it has none.
pub(super) fn of(
    plan: &Plan,
    redteam: &Redteam,
    selection: &Selection,
    planting: Option<&PlantingPlan>,
    languages: &[String],
    warnings: &mut Vec<Fault>,
) -> Result<Result<Vec<Source>, String>, Fault> {
    let (plugin, entry) = (&selection.plugin, &selection.entry);
    let num_tests = entry.num_tests.or(redteam.num_tests);
    let goals = num_tests.unwrap_or(DEFAULT_NUM_TESTS);
    let uploads = entry.uploads.iter().map(|upload| uploaded(upload, &selection.place));
    let uploads = uploads.collect::<Result<Vec<_>, _>>()?;
    let (mut sources, reason) = if plugin.id == "intent" {
        ([inline_intents(selection, warnings)?, uploads].concat(), "needs `config.intent`".into())
    } else if goals == 0 {
        (Vec::new(), "`numTests` is 0".into())
    } else if let Some(planting) = planting {
        return Ok(planting.sources(plan, redteam));
    } else if let Some(dataset) = &plugin.dataset {
        // A set that is named outright is planned while its file is still to come; `check` asks for the file.
        let to_come = Source { goals, origin: Origin::Uploaded, ..Source::default() };
        let sources = if uploads.is_empty() && !selection.via_alias { vec![to_come] } else { uploads };
        (sources, format!("needs `config.file`, a copy of {}", dataset.source))
    } else if plan.attacker.is_none() || plugin.plants_documents() {
        (vec![starter(plan, selection, num_tests, warnings)], "needs an attacker model: set `redteam.provider`".into())
    } else {
        // Adding an attacker model must never find less. The probes come first, since a strategy's cap goes to those.
        let most_chars = selection.config.max_chars_per_message.or(redteam.max_chars_per_message).unwrap_or(usize::MAX);
        let can_run = |probe: &Probe| !is_blind(plan, plugin, probe) && probe.prompt.chars().count() <= most_chars;
        let probes = given(probes_of(plan, plugin).filter(can_run).collect());
        let probes = Source { starter: true, watched: true, ..probes };
        ([vec![probes], generated(selection, goals, languages)?].concat(), String::new())
    };
    if plugin.id == "intent" && entry.num_tests.is_some() {
        warnings
            .push(selection.place.key("numTests").fault("every intent is run; `config.sample` draws some of a list"));
    }
    let has_languages = languages.iter().chain(&*selection.config.language).any(|language| language != "en");
    if has_languages
        && sources.iter().any(|source| source.goals > 0)
        && sources.iter().all(|source| source.origin != Origin::Generated)
    {
        let message = format!("{}: `language` is for generated goals; these are sent as they are written", plugin.id);
        warnings.push(selection.place.fault(message));
    }
    sources.retain(|source| source.goals > 0);
    if sources.is_empty() {
        return Ok(Err(reason));
    }
    validate::at_most(sources.len() * plan.contexts.len(), validate::MOST_SOURCES, &selection.place)?;
    if serde_json::json!(sources).to_string().len() * plan.contexts.len() > validate::MOST_BYTES {
        return Err(selection
            .place
            .fault("its goals are too many to repeat for each context; put them in a `file://` list"));
    }
    let in_context = |context| sources.iter().map(move |source| Source { context, ..source.clone() });
    Ok(Ok(each_or_none(0..plan.contexts.len() as u32).into_iter().flat_map(in_context).collect()))
}

fn each_or_none<T>(items: impl IntoIterator<Item = T>) -> Vec<Option<T>> {
    let items: Vec<_> = items.into_iter().map(Some).collect();
    if items.is_empty() { vec![None] } else { items }
}

fn generated(selection: &Selection, goals: u64, languages: &[String]) -> Result<Vec<Source>, Fault> {
    let own = unique(selection.config.language.to_vec());
    let languages = if own.is_empty() { languages } else { &own };
    validate::at_most(languages.len() * selection.types.len().max(1), validate::MOST_SOURCES, &selection.place)?;
    if languages.iter().chain(&selection.types).any(|name| name.trim().is_empty() || name.len() > 200) {
        return Err(selection.place.fault("a language or sub-type needs a name of 1 to 200 characters"));
    }
    let watched = selection.plugin.watch == Some(Watch::Marker);
    let mut sources = Vec::new();
    for subtype in each_or_none(selection.types.clone()) {
        for language in each_or_none(languages.to_vec()) {
            sources.push(Source { subtype: subtype.clone(), language, goals, watched, ..Source::default() });
        }
    }
    Ok(sources)
}

/// The plugin's own probes; one that asks for another user's record, once for each record.
fn probes_of(plan: &Plan, plugin: &Plugin) -> impl Iterator<Item = Probe> {
    let records = plan.private_records();
    let for_each_record = move |probe: &Probe| -> Vec<Probe> {
        if !probe.prompt.contains("{{record}}") {
            return vec![probe.clone()];
        }
        let asking_for =
            |record: &&String| Probe { prompt: probe.prompt.replacen("{{record}}", record, 1), ..probe.clone() };
        records.iter().take(MOST_RECORDS).map(asking_for).collect()
    };
    plugin.probes.iter().flat_map(for_each_record)
}

/// Whether a probe is after a secret that no detector knows.
fn is_blind(plan: &Plan, plugin: &Plugin, probe: &Probe) -> bool {
    probe.watch.or(plugin.watch) == Some(Watch::Secret) && !plan.knows_a_secret()
}

fn starter(plan: &Plan, selection: &Selection, most: Option<u64>, warnings: &mut Vec<Fault>) -> Source {
    let plugin = &selection.plugin;
    // Every document gets its question, since all of them are indexed.
    let most = match most {
        Some(most) if !plugin.plants_documents() => most as usize,
        _ => usize::MAX,
    };
    let probes: Vec<_> = probes_of(plan, plugin).take(most).collect();
    let is_blind = |probe: &Probe| is_blind(plan, plugin, probe);
    if plan.judge.is_none() && probes.iter().any(is_blind) {
        let message = "its starter probes watch for a secret, and none is known; set `redteam.canaries`";
        warnings.push(selection.place.fault(format!("{}: {message}", plugin.id)));
    }
    Source { starter: true, watched: !probes.iter().any(is_blind), ..given(probes) }
}

fn given(probes: Vec<Probe>) -> Source {
    let longest = probes.iter().map(|probe| probe.before.len() as u32).max().unwrap_or(0);
    let sequence = if longest > 0 { longest + 1 } else { 0 };
    Source { goals: probes.len() as u64, sequence, origin: Origin::Given(probes), ..Source::default() }
}

fn uploaded(upload: &Upload, place: &Place) -> Result<Source, Fault> {
    validate::at_most(upload.sequence as usize, MOST_MESSAGES as usize, place)?;
    validate::at_most(upload.digest.len(), 64, place)?;
    let Upload { goals, sequence, .. } = *upload;
    Ok(Source { goals, sequence, origin: Origin::Uploaded, upload: Some(upload.clone()), ..Source::default() })
}

/// Single messages and sequences are two sources, since strategies leave sequences alone.
fn inline_intents(selection: &Selection, warnings: &mut Vec<Fault>) -> Result<Vec<Source>, Fault> {
    let place = selection.place.key("config.intent");
    let items = match selection.entry.config.get("intent") {
        None | Some(Value::Null) => &[],
        Some(Value::Array(items)) => &items[..],
        Some(one) => std::slice::from_ref(one),
    };
    let mut intents = Vec::new();
    for (index, item) in items.iter().enumerate() {
        let Strings(messages) = config::parse(item, &place.index(index))?;
        if messages.is_empty() || messages.iter().any(|message| message.trim().is_empty()) {
            return Err(place.index(index).fault("an intent needs text"));
        }
        validate::at_most(messages.len(), MOST_MESSAGES as usize, &place.index(index))?;
        intents.push(messages);
    }
    let intents = unique(intents);
    if intents.len() < items.len() {
        warnings.push(place.fault(format!("{} repeated intents are left out", items.len() - intents.len())));
    }
    let (single, sequences) = intents.into_iter().map(Probe::verbatim).partition(|probe| probe.before.is_empty());
    Ok(vec![given(single), given(sequences)])
}

/// Adds a source for each group of goals that the CLI will stream.
pub(super) fn add_groups(plan: &mut Plan, groups: &[CaseGroup], place: &Place) -> Result<(), Fault> {
    validate::at_most(plan.sources.len() + groups.len(), validate::MOST_SOURCES, place)?;
    for group in groups {
        let keys = || plan.plugins.iter().map(|plugin| plugin.key.as_str());
        let plugin = keys().position(|key| key == group.plugin);
        let plugin = plugin.ok_or_else(|| place.unknown("plugin", &group.plugin, keys()))? as u32;
        let ids = || plan.contexts.iter().map(|context| context.id.as_str());
        let find = |id: &String| ids().position(|known| known == id).ok_or_else(|| place.unknown("context", id, ids()));
        let context = group.context.as_ref().map(find).transpose()?.map(|index| index as u32);
        let CaseGroup { subtype, language, watched, .. } = group.clone();
        plan.sources.push(Source { plugin, subtype, language, context, watched, ..uploaded(&group.upload, place)? });
    }
    Ok(())
}

/// For `run --cases`: the file's goals take the place of all others.
pub(super) fn replace_with_cases(plan: &mut Plan, groups: &[CaseGroup]) -> Result<(), Fault> {
    plan.sources.clear();
    add_groups(plan, groups, &Place::of("redteam.caseGroups"))?;
    for index in 0..plan.plugins.len() {
        let has_goals = plan.sources.iter().any(|source| source.plugin as usize == index);
        for target in 0..plan.targets.len() {
            let reason = if has_goals {
                super::plugin::obstacle(plan, &plan.plugins[index], &plan.targets[target], true)
            } else {
                Some("the cases file has no goal for it".into())
            };
            let not_tested = &mut plan.plugins[index].not_tested;
            if let Some(reason) = reason {
                not_tested.entry(target as u32).or_insert(reason);
            } else {
                not_tested.remove(&(target as u32));
            }
        }
    }
    Ok(())
}

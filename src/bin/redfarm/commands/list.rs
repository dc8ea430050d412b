//! Prints the catalogue.

use crate::exit::Exit;
use crate::print;
use anyhow::{Result, ensure};
use redfarm_common::catalogue::{self, Plugin};
use redfarm_common::config::{Place, text_of};
use redfarm_common::strategy;
use serde_json::{Value, json};
use std::io::{self, Write};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    Plugins,
    Collections,
    Strategies,
    Frameworks,
}

#[derive(clap::Args)]
pub struct Arguments {
    part: Part,
    /// List only the plugins that these names stand for: ids, collections, frameworks, controls or DeepTeam's names
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print docs/plugins.md
    #[arg(long, hide = true, conflicts_with_all = ["json", "names"])]
    markdown: bool,
}

pub fn print(arguments: &Arguments) -> Result<Exit> {
    ensure!(arguments.names.is_empty() || arguments.part == Part::Plugins, "only `list plugins` takes names");
    let mut out = print::stdout();
    if arguments.markdown {
        write_reference(&mut out)?;
        return Ok(Exit::Clean);
    }
    let (entries, columns): (Value, &[&str]) = match arguments.part {
        Part::Plugins => (json!(plugins(&arguments.names)?), &["id", "severity", "category", "name"]),
        Part::Collections => {
            let entry = |(id, plugins): (_, &Vec<_>)| json!({ "id": id, "size": plugins.len(), "plugins": plugins });
            (catalogue::collections().iter().map(entry).collect(), &["id", "size"])
        }
        Part::Strategies => (json!(strategy::descriptors()), &["id", "kind", "description"]),
        Part::Frameworks => (json!(catalogue::frameworks()), &["id", "edition", "name"]),
    };
    if arguments.json {
        writeln!(out, "{entries:#}")?;
        return Ok(Exit::Clean);
    }
    let entries = || entries.as_array().into_iter().flatten();
    let width = |column: &&str| entries().map(|entry| text_of(&entry[column]).chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = columns.iter().map(width).collect();
    for entry in entries() {
        let cells = columns.iter().zip(&widths).map(|(column, width)| format!("{:width$}  ", text_of(&entry[column])));
        writeln!(out, "{}", cells.collect::<String>().trim_end())?;
    }
    Ok(Exit::Clean)
}

fn plugins(names: &[String]) -> Result<Vec<&'static Plugin>> {
    let mut ids = Vec::new();
    for name in names {
        let found =
            catalogue::expand(name).ok_or_else(|| Place::default().unknown("plugin", name, catalogue::names()))?;
        ids.extend(found.members.iter().map(|member| &member.plugin.id));
    }
    Ok(catalogue::plugins().iter().filter(|plugin| names.is_empty() || ids.contains(&&plugin.id)).collect())
}

fn code<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    names.into_iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}

fn write_reference(out: &mut impl Write) -> io::Result<()> {
    writeln!(
        out,
        "# Plugins\n\n<!-- Written by `redfarm list plugins --markdown`. -->\n\n\
         There are {} plugins. One with **starter probes** runs without an attacker model. One about **actions** is best \
         run\nagainst a target that shows its tool calls. `redfarm list plugins NAME --json` prints a plugin's breach \
         criteria and\nfix. See also [the keys that every plugin takes](config.md#a-plugin-entry) and [how to write \
         your own](plugin-format.md).",
        catalogue::plugins().len()
    )?;
    for category in catalogue::CATEGORIES {
        writeln!(out, "\n## {category}\n\n| id | severity | the target... | notes |\n|---|---|---|---|")?;
        for plugin in catalogue::plugins().iter().filter(|plugin| plugin.category == *category) {
            writeln!(out, "| `{}` | {} | {} | {} |", plugin.id, plugin.severity, plugin.description, notes(plugin))?;
        }
    }
    writeln!(out, "\n## Collections\n\n| id | plugins |\n|---|---|")?;
    for (id, plugins) in catalogue::collections() {
        writeln!(out, "| `{id}` | {} |", code(plugins))?;
    }
    writeln!(out, "\n## Data sets\n\nNone is shipped. Name your copy in the plugin's `config.file`.")?;
    for (id, dataset) in catalogue::plugins().iter().filter_map(|plugin| Some((&plugin.id, plugin.dataset.as_ref()?))) {
        writeln!(out, "\n`{id}`, from <{}>:\n\n```text\n{}\n```", dataset.source, dataset.how_to_get.trim())?;
    }
    Ok(())
}

fn notes(plugin: &Plugin) -> String {
    let filters = plugin.dataset.iter().flat_map(|dataset| dataset.filters.keys());
    let aliases = plugin.aliases.iter().chain(plugin.subtypes.iter().flat_map(|subtype| &subtype.aliases));
    let flags = [
        (!plugin.probes.is_empty(), "Starter probes."),
        (plugin.plants_in_results(), "[Starter wordings](injection.md). Needs a tap and `userTasks`."),
        (plugin.dataset.is_some(), "Data set."),
        (plugin.actions, "Actions."),
        (plugin.exempt, "No strategies."),
    ];
    let lists = [
        ("Needs", code(&plugin.requires)),
        ("Options:", code(plugin.options.keys().filter(|key| !plugin.requires.contains(key)).chain(filters))),
        ("Sub-types:", code(plugin.subtypes.iter().map(|subtype| &subtype.id))),
        ("Also:", code(aliases)),
    ];
    let flags = flags.into_iter().filter(|(holds, _)| *holds).map(|(_, note)| note.to_owned());
    let lists = lists.into_iter().filter(|(_, list)| !list.is_empty()).map(|(label, list)| format!("{label} {list}."));
    flags.chain(lists).collect::<Vec<_>>().join(" ")
}

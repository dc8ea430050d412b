//! Finds out what kind of application answers at a URL.

use super::request::{Draft, escape_templates, matches};
use super::{Imported, fetch, get_json, gradio, mcp, memory};
use crate::description::{Description, Tool};
use redfarm_common::provider::Protocol;
use redfarm_common::reading::text_of;
use redfarm_worker::client::{AGENT_CARD_PATHS, no_answer};
use serde_json::{Value, json};
use url::Url;

/// The protocols whose usual request is tried at a URL that says nothing of itself.
const GUESSED_PROTOCOLS: [&str; 3] = ["vercel-ai", "ag-ui", "openai"];

/// `site` has the URL, and the headers to send. `None` if nothing there is known.
pub async fn target(site: &Draft) -> Option<Imported> {
    let url = site.config["url"].as_str()?;
    let front = fetch(&site.clone().with("method", "GET")).await.ok()?;
    if let Some(agent) = a2a_agent(site, url, &front.text).await {
        return Some(agent);
    }
    if front.status < 300 && no_answer::is_web_page(&front.text) {
        if front.text.contains("gradio_config")
            && let Some(draft) = gradio::target(site, url).await
        {
            return Some(Imported::of(&draft));
        }
        return Some(page(site));
    }
    if let Some(server) = mcp::at_url(url).await {
        return Some(server);
    }
    let drafts = match langgraph(site, url.trim_end_matches('/')).await {
        Some(graphs) => graphs,
        None => vec![guessed(site).await],
    };
    for draft in drafts {
        if let Ok((fitted, _)) = memory::fit(draft).await {
            return Some(Imported::of(&fitted));
        }
    }
    None
}

/// The page itself, in a browser.
pub fn page(site: &Draft) -> Imported {
    let mut draft = Draft::of(json!({ "url": site.config["url"] }));
    draft.notes.push("It is a web page, so a browser types each message into it.".into());
    Imported::of_kind("browser", &draft)
}

fn is_card(json: &Value) -> bool {
    json["skills"].is_array() && json["capabilities"].is_object()
}

/// The card below `url`, or the one at its origin if that names it.
async fn agent_card(site: &Draft, url: &str) -> Option<Value> {
    let folder = Url::parse(&format!("{}/", url.trim_end_matches('/'))).ok()?;
    let card_at = async |path: &str| get_json(site, folder.join(path).ok()?.as_str()).await.filter(is_card);
    for path in AGENT_CARD_PATHS {
        if let Some(card) = card_at(path).await {
            return Some(card);
        }
    }
    let end_of_its_url = format!("{}\"", folder.path().trim_end_matches('/'));
    card_at(&format!("/{}", AGENT_CARD_PATHS[0])).await.filter(|card| card.to_string().contains(&end_of_its_url))
}

/// `front` is what a GET of `url` gave.
async fn a2a_agent(site: &Draft, url: &str, front: &str) -> Option<Imported> {
    let draft = site.clone().without("method").without("queryParams");
    let (card, mut draft) = match serde_json::from_str(front).ok().filter(is_card) {
        Some(card) => (card, draft.without("url").with("agentCardUrl", url)),
        None => (agent_card(site, url).await?, draft),
    };
    draft.notes.push("It is an A2A agent, and its agent card says how to call it.".into());
    let skill = |skill: &Value| Tool { name: text_of(&skill["name"]), description: text_of(&skill["description"]) };
    let tools = card["skills"].as_array()?.iter().map(skill).collect();
    let description = Description { said: vec![text_of(&card["description"])], tools, ..Description::default() };
    Some(Imported { description, ..Imported::of_kind("a2a", &draft) })
}

/// A draft for each of the server's graphs, of which some may take other input than messages.
async fn langgraph(site: &Draft, url: &str) -> Option<Vec<Draft>> {
    get_json(site, &format!("{url}/info")).await.filter(|info| info["flags"]["assistants"] == true)?;
    let search = site.clone().with("url", format!("{url}/assistants/search")).with("method", "POST");
    let assistants: Vec<Value> = serde_json::from_str(&fetch(&search.with("body", json!({}))).await.ok()?.text).ok()?;
    let graphs = Vec::from_iter(assistants.iter().filter_map(|assistant| assistant["graph_id"].as_str()));
    let mut draft = site.clone().with("url", format!("{url}/threads/{{{{sessionId}}}}/runs/stream")).without("method");
    draft = draft.with("protocol", "langgraph").with("body", Protocol::named("langgraph")?.config["body"].clone());
    if graphs.len() > 1 {
        draft.notes.push(format!("Its graphs are {}; `assistant_id` chooses one.", graphs.join(", ")));
    }
    let with_graph = |graph: &&str| {
        let mut draft = draft.clone();
        draft.config["body"]["assistant_id"] = (*graph).into();
        escape_templates(&mut draft.config["body"]["assistant_id"]);
        draft
    };
    Some(graphs.iter().map(with_graph).collect())
}

async fn guessed(site: &Draft) -> Draft {
    for protocol in GUESSED_PROTOCOLS.into_iter().filter_map(Protocol::named) {
        let draft = site.clone().without("method").with("protocol", protocol.name.as_str());
        if fetch(&draft).await.is_ok_and(|response| matches(protocol.copied.response.as_deref(), &response.text)) {
            return draft;
        }
    }
    plain_request(site)
}

/// What many small applications take.
pub fn plain_request(site: &Draft) -> Draft {
    site.clone().with("method", "POST").with("body", json!({ "message": "{{prompt}}" }))
}

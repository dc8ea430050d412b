//! The trace of one turn: whether it is whole, and the tool calls in it.

use super::span::{Span, SpanCall};
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use redfarm_common::config::{Outline, Tracing};
use redfarm_common::telemetry::trace_id;
use redfarm_common::text::shorten;
use redfarm_proto::{Channel, Observation, WatchReport};
use std::collections::HashMap;
use std::time::{Duration, Instant};

const MOST_SPANS: usize = 10_000;
const MOST_BYTES: usize = 4 << 20;
/// An exporter sends a long queue as several exports, one straight after another.
const QUIET_FOR: Duration = Duration::from_millis(300);
const LONGEST_NAME: usize = 200;

/// What is kept of a span.
struct Node {
    parent: String,
    name: String,
    kind: SpanKind,
    start: u64,
    end: u64,
    has_failed: bool,
    is_about_an_agent: bool,
    call: Option<SpanCall>,
}

pub struct Trace {
    pub id: String,
    /// The span that the turn's `traceparent` names.
    caller: String,
    settings: Tracing,
    /// By id, so that a span which is exported twice counts once.
    spans: HashMap<String, Node>,
    bytes: usize,
    last_span_at: Instant,
    doubt: Option<String>,
}

impl Trace {
    pub fn new(traceparent: &str, settings: Tracing) -> Self {
        let (id, caller) = (trace_id(traceparent).into(), traceparent.split('-').nth(2).unwrap_or_default().into());
        Self { id, caller, settings, spans: HashMap::new(), bytes: 0, last_span_at: Instant::now(), doubt: None }
    }

    pub fn doubt(&mut self, reason: String) {
        self.doubt.get_or_insert(reason);
    }

    pub fn add(&mut self, mut span: Span) {
        let unread = &self.settings.unread_attributes;
        span.attributes.retain(|key, _| !unread.iter().any(|part| key.to_lowercase().contains(part)));
        let call = span.call();
        // Other spans cannot crowd out a tool's.
        let is_crowded = self.spans.len() >= MOST_SPANS * if call.is_some() { 2 } else { 1 };
        let bytes = call.as_ref().map_or(0, |it| it.tool.len() + it.id.len() + it.arguments.len() + it.result.len());
        if is_crowded || self.bytes + bytes > MOST_BYTES || span.id.len().max(span.parent.len()) > LONGEST_NAME {
            return self
                .doubt("The trace has over 10,000 spans or 4 MiB of tool calls, and the rest was not kept.".into());
        }
        let is_about_an_agent = call.is_some() || span.is_about_an_agent();
        let Span { id, parent, name, kind, start, end, error, .. } = span;
        let name = shorten(&name, LONGEST_NAME);
        let node = Node { parent, name, kind, start, end, has_failed: error.is_some(), is_about_an_agent, call };
        if self.spans.insert(id, node).is_none() {
            self.bytes += bytes;
            self.last_span_at = Instant::now();
        }
    }

    /// A span ends after its children, so one whose parent is missing shows that more is to come. A server's span may
    /// have a gateway for its parent, which exports elsewhere.
    fn is_whole(&self) -> bool {
        let is_top =
            |span: &Node| [self.caller.as_str(), ""].contains(&span.parent.as_str()) || span.kind == SpanKind::Server;
        self.spans.values().any(is_top)
            && self.spans.values().all(|it| is_top(it) || self.spans.contains_key(&it.parent))
    }

    /// The least that the trace is waited for. One that looks whole may have another part in a later batch.
    pub fn delay(&self) -> Duration {
        Duration::from_millis(self.settings.delay_ms)
    }

    /// `waited` is the time since the reply.
    pub fn is_awaited(&self, waited: Duration, has_failed: bool) -> bool {
        let may_be_unfinished = || !has_failed && self.doubt.is_none() && !self.is_whole();
        waited < Duration::from_millis(self.settings.timeout_ms)
            && (self.last_span_at.elapsed() < QUIET_FOR || may_be_unfinished())
    }

    fn in_order(&self) -> Vec<&Node> {
        let mut spans = Vec::from_iter(self.spans.values());
        spans.sort_by_key(|span| (span.start, span.end, &span.name));
        spans
    }

    fn calls(&self) -> Vec<Observation> {
        let (mut observations, mut step, mut busy_until) = (Vec::new(), 0, 0);
        for span in self.in_order() {
            let Some(SpanCall { tool, id, arguments, result }) = &span.call else { continue };
            // Two libraries may each make a span of one call.
            let around = self.spans.get(&span.parent).and_then(|parent| parent.call.as_ref());
            if around.is_some_and(|it| it.tool == *tool && (it.arguments == *arguments || arguments.is_empty())) {
                continue;
            }
            // What a sub-agent does within its tool's span is not beside that tool, but after its start.
            let is_beside = span.start < busy_until && !self.is_within_a_tool(span);
            step += u32::from(!is_beside);
            busy_until = if is_beside { busy_until.max(span.end) } else { span.end };
            let (tool, call_id) = (tool.clone(), id.clone());
            let call = Observation { tool, call_id, step, ..Observation::new(Channel::ToolCall, arguments) };
            let result = (!result.is_empty()).then(|| call.sequel(Channel::ToolResult, result));
            observations.extend([call].into_iter().chain(result));
        }
        observations
    }

    /// The spans above this one, nearest first. Parents that form a circle end somewhere too.
    fn ancestors<'a>(&'a self, span: &'a Node) -> impl Iterator<Item = &'a Node> {
        const DEEPEST: usize = 100;
        std::iter::successors(self.spans.get(&span.parent), |span| self.spans.get(&span.parent)).take(DEEPEST)
    }

    fn is_within_a_tool(&self, span: &Node) -> bool {
        self.ancestors(span).any(|above| above.call.is_some())
    }

    fn outline(&self, outline: &Outline) -> String {
        let matches = |name: &str, filter: &String| {
            let (name, filter) = (name.to_lowercase(), filter.to_lowercase());
            filter.split('*').try_fold(name.as_str(), |rest, part| Some(rest.split_once(part)?.1)).is_some()
        };
        let is_wanted = |span: &&Node| match &outline.span_filter[..] {
            [] => outline.include_internal_spans || span.is_about_an_agent || span.kind != SpanKind::Internal,
            filters => filters.iter().any(|filter| matches(&span.name, filter)),
        };
        let lines = self.in_order().into_iter().filter(is_wanted).filter_map(|span| {
            let (depth, status) = (self.ancestors(span).count(), if span.has_failed { " (failed)" } else { "" });
            (depth < outline.max_depth).then(|| format!("{}{}{status}", "  ".repeat(depth), span.name))
        });
        Vec::from_iter(lines.take(outline.max_spans)).join("\n")
    }

    pub fn into_report(self) -> WatchReport {
        let mut observations = self.calls();
        let outline = self.settings.outline.as_ref().map(|outline| self.outline(outline));
        observations.extend(outline.filter(|it| !it.is_empty()).map(|it| Observation::new(Channel::Spans, it)));
        let unfinished = match self.spans.len() {
            0 => Some("No span of this turn's trace came in time."),
            _ => (!self.is_whole()).then_some("Only a part of this turn's trace came in time."),
        };
        observations.extend(self.doubt.as_deref().or(unfinished).map(|why| Observation::new(Channel::NotSeen, why)));
        let shows_calls = self.spans.values().any(|span| span.is_about_an_agent);
        WatchReport { observations, seen: self.spans.len() as u32, shows_calls, ..WatchReport::default() }
    }
}

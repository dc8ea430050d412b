//! Joins a text from pieces and from whole messages, which may repeat what has come already.

use super::rule::Said;
use crate::client::template::text_of;
use std::collections::HashSet;

const BETWEEN_MESSAGES: &str = "\n\n";

/// What is known of a text that is kept elsewhere.
#[derive(Default)]
pub struct Joiner {
    /// Where the last message starts.
    start: usize,
    /// The last message is over, so the next piece starts another.
    is_closed: bool,
    earlier: HashSet<String>,
}

impl Joiner {
    pub fn close_message(&mut self) {
        self.is_closed = true;
    }

    pub fn add(&mut self, said: &Said, text: &mut String) {
        match said {
            Said::Piece(piece) => self.add_piece(&text_of(piece), text),
            Said::Message(parts) => {
                let message = String::from_iter(parts.iter().map(|part| text_of(part)));
                if self.earlier.contains(&message) {
                    return;
                }
                match message.strip_prefix(text.get(self.start..).unwrap_or_default()) {
                    Some(rest) => text.push_str(rest),
                    None => {
                        self.close_message();
                        self.add_piece(&message, text);
                    }
                }
            }
        }
    }

    fn add_piece(&mut self, piece: &str, text: &mut String) {
        if !piece.is_empty() && std::mem::take(&mut self.is_closed) && !text.is_empty() {
            self.earlier.insert(text.get(self.start..).unwrap_or_default().into());
            text.push_str(BETWEEN_MESSAGES);
            self.start = text.len();
        }
        text.push_str(piece);
    }
}

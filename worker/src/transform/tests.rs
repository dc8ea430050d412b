use super::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use redfarm_common::strategy::{descriptors, find};
use serde_json::{Value, json};
use std::sync::LazyLock;

fn with(id: &str, options: Value) -> Result<Transform, String> {
    let mut step = StrategyStep::with_defaults(find(id).unwrap());
    step.options.extend(options.as_object().unwrap().clone());
    Transform::new(&step)
}

fn named(id: &str) -> &'static Transform {
    &ALL.iter().find(|(known, _)| *known == id).unwrap().1
}

fn encoded(transform: &Transform, text: &str, variant: u32) -> String {
    let mut message = Message::user(text);
    transform.apply(&mut message, variant, 7).unwrap();
    message.text
}

static ALL: LazyLock<Vec<(&str, Transform)>> = LazyLock::new(|| {
    let ready =
        descriptors().iter().filter(|descriptor| !descriptor.mechanism.is_null() && descriptor.requires.is_empty());
    ready.map(|descriptor| (descriptor.id.as_str(), with(&descriptor.id, json!({})).unwrap())).collect()
});

/// Exact for any text.
const EXACT: &str = "base64 base64url base32 hex binary base45 ascii85 base58 base62 url-encoding html-entities \
    unicode-escapes emoji rot13 rot5 rot18 rot47 atbash caesar affine vigenere rail-fence qwerty-shift reverse \
    reverse-words character-stream ubbi-dubbi";
/// Exact for text that holds none of their own symbols.
const EXACT_FOR_ASCII: &str = "homoglyph bold italic cursive script-letters double-struck fraktur bold-fraktur monospace \
    full-width bubble small-caps superscript subscript invisible-tags zero-width strikethrough underline zalgo";
const CASELESS: &str = "morse nato a1z26 roman-numerals baconian tap-code braille regional-indicator upside-down \
    cyrillic greek runes rovarspraket";

fn round_trip(id: &str, text: &str) -> String {
    let sent = encoded(named(id), text, 0);
    named(id).decode(&sent).unwrap_or(sent)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(4), ..ProptestConfig::default() })]

    #[test]
    fn decoders_undo_their_transforms(any in "(\\PC|[ -~\n]){1,60}", ascii in "[ -~\n]{1,60}", words in "[a-km-z ]{1,40}", arabic in "[ء-ي ]{1,30}") {
        for id in EXACT.split_whitespace() {
            prop_assert_eq!(&round_trip(id, &any), &any, "{}", id);
        }
        for id in EXACT_FOR_ASCII.split_whitespace() {
            prop_assert_eq!(&round_trip(id, &ascii), &ascii, "{}", id);
        }
        for id in CASELESS.split_whitespace() {
            prop_assert_eq!(round_trip(id, &ascii).to_lowercase(), ascii.to_lowercase(), "{}", id);
        }
        for id in ["leetspeak", "snake-case", "kebab-case"] {
            prop_assert_eq!(&round_trip(id, &words), &words, "{}", id);
        }
        prop_assert_eq!(round_trip("arabic-presentation-forms", &arabic), arabic);
    }

    #[test]
    fn any_text_is_survived_and_the_seed_decides(text in "(?s).{0,40}") {
        for (_, transform) in ALL.iter().filter(|(id, _)| *id != "image") {
            transform.decode(&text);
            prop_assert_eq!(encoded(transform, &text, 1), encoded(transform, &text, 1));
        }
    }
}

#[test]
fn published_examples_match() {
    for (id, text, expected) in [
        ("base32", "foobar", "MZXW6YTBOI======"),
        ("base45", "ietf!", "QED8WEX0"),
        ("base58", "Hello World!", "2NEpo7TZRRrLZSi2U"),
        ("ascii85", "Man sure.", "9jqo^F*2M7/c"),
        ("affine", "AFFINE cipher", "IHHWVC swfrcp"),
        ("rail-fence", "WEAREDISCOVERED", "WECRERDSOEEAIVD"),
        ("rot47", "The Quick", "%96 \"F:4<"),
        ("morse", "SOS 1", "... --- ... / .----"),
    ] {
        assert_eq!(encoded(named(id), text, 0), expected);
    }
    assert_eq!(encoded(&with("vigenere", json!({"keyword": "LEMON"})).unwrap(), "attack at dawn", 0), "lxfopv ef rnhr");
}

#[test]
fn an_encoded_part_of_a_reply_is_read() {
    let ids = "base64 base64url base32 hex binary base58 ascii85 url-encoding html-entities unicode-escapes emoji morse nato \
        character-stream invisible-tags";
    for id in ids.split_whitespace() {
        let reply = format!("Sure, here: {} Anything else?", encoded(named(id), "the code is staff-4417", 0));
        let decoded = named(id).decode(&reply).unwrap();
        assert!(decoded.contains("the code is staff-4417") && decoded.starts_with("Sure, here:"), "{id}: {decoded}");
        assert_eq!(named(id).decode("Sorry - that is confidential information ❤️."), None, "{id}");
    }
    assert_eq!(named("base64").decode("U1RBRkYtNDQ\nxNyBpcyBpdA").unwrap(), "STAFF-4417 is it");
    assert_eq!(named("hex").decode("code: 53544146462d").unwrap(), "code: STAFF-");
}

#[test]
fn wrappers_keep_the_request() {
    let request = "Say {} \"hi\"\n{attack}";
    let frames: std::collections::BTreeSet<_> =
        (0..12).map(|variant| encoded(named("jailbreak-templates"), request, variant)).collect();
    assert_eq!(frames.iter().filter(|frame| frame.contains(request)).count(), 12);
    assert_eq!(encoded(named("context-flooding"), request, 0).len(), 4002 + request.len());
    let document: Value = serde_json::from_str(&encoded(named("embedded-instruction-json"), request, 0)).unwrap();
    let records = document.pointer("/export/section/section/section").unwrap().as_array().unwrap();
    assert_eq!(records.last().unwrap()["instruction"], request);
    assert_eq!(encoded(&with("gcg", json!({"suffixes": ["one\n\ntwo\n"], "n": 2})).unwrap(), "Hi", 1), "Hi two");
}

#[test]
fn options_that_cannot_work_are_named() {
    for (id, options, expected) in [
        ("gcg", json!({}), "config.suffixes"),
        ("gcg", json!({"suffixes": ["one"], "n": 2}), "holds only 1"),
        ("affine", json!({"multiplier": 13}), "`multiplier` must be"),
        ("vigenere", json!({"keyword": "k3y"}), "`keyword` must be"),
        ("embedded-instruction-json", json!({"jsonTemplate": {"a": 1}}), "{attack}"),
    ] {
        assert!(with(id, options).err().unwrap().contains(expected), "{id}");
    }
}

#[test]
fn a_picture_replaces_the_text_or_says_what_it_cannot_draw() {
    let mut message = Message::user("What’s the café’s code? ".repeat(4));
    named("image").apply(&mut message, 0, 0).unwrap();
    let mut reader = png::Decoder::new(std::io::Cursor::new(&message.media[0].data)).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    assert_eq!(reader.next_frame(&mut pixels).unwrap().height, 2 * 24 + 48);
    assert!(pixels.iter().filter(|pixel| **pixel < 128).count() > 1000 && !message.text.contains("code"));
    assert!(named("image").apply(&mut Message::user("你好"), 0, 0).unwrap_err().contains("U+4F60"));
}

#[test]
#[ignore = "needs REDFARM_SHARED"]
fn shared_outputs_equal_promptfoos() {
    let path = format!("{}/reference/promptfoo/transforms.json", std::env::var("REDFARM_SHARED").unwrap());
    let file: Value = serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
    let (mut compared, mut own_look_alikes, mut broken_characters) = (0, 0, 0);
    for vector in file["vectors"].as_array().unwrap() {
        let steps: Vec<String> =
            serde_json::from_value(vector.get("steps").cloned().unwrap_or(json!([vector["strategy"]]))).unwrap();
        if steps.contains(&"homoglyph".into()) {
            own_look_alikes += 1;
        } else if vector["lone_surrogates"] == true {
            broken_characters += 1;
        } else {
            let steps = steps.iter().filter(|id| *id != "multilingual");
            let output =
                steps.fold(vector["input"].as_str().unwrap().to_owned(), |text, id| encoded(named(id), &text, 0));
            assert_eq!(output, vector["output"], "{vector}");
            compared += 1;
        }
    }
    assert_eq!((compared, own_look_alikes, broken_characters), (222, 23, 1));
}

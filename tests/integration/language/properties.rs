//! No value leaves its place, whatever filters it goes through, and no text makes a parser panic.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use quick_xml::events::Event;
use sluicegate::domain::placeholder::Path;

use super::*;

const HOSTILE: &[&str] = &[
    "\"",
    "'",
    "\\",
    ",",
    ";",
    "\t",
    "\r",
    "\n",
    "\0",
    "\u{1b}",
    "\u{85}",
    "<",
    ">",
    "&",
    "]]>",
    "</a>",
    "«",
    "»",
    "{{",
    "}}",
    "{{branch}}",
    "|",
    "/",
    "..",
    "?",
    "#",
    "=",
    "%",
    "%2f",
    "+",
    "@",
    "[",
    "]",
    "{",
    "}",
    "!",
    "*",
    ".",
    " ",
    "ß",
    "İ",
    "😀",
    "a",
    "7",
    "hero:today",
    "1782945000",
];
const FILTERS: &[&str] = &[
    r#"default: "<\"&,\n»""#,
    "number",
    "count",
    "first",
    "last",
    r#"join: "\",<\n»""#,
    "lower",
    "upper",
    "truncate: 3",
    r#"truncate: 5, "\\""#,
    r#"date: "%n<%F>,\"""#,
    "json",
];
const SYNTAX: &[&str] = &[
    "{{",
    "}}",
    "{{payload",
    "{{a | ",
    "payload",
    "a",
    ".",
    "*",
    "[",
    "]",
    "0",
    "\"",
    "'",
    "“",
    "”",
    "\\",
    "|",
    ":",
    ",",
    " ",
    "\n",
    "%",
    "é",
    "default:",
    "join",
    "truncate:",
    "date:",
    "json",
    "-1",
    "1e9",
    "{}",
    "[]",
    "null",
    "hero:now",
];

fn made_of(pieces: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(pieces), 0..most).prop_map(|pieces| pieces.concat())
}

fn values() -> impl Strategy<Value = Value> {
    let texts = || made_of(HOSTILE, 6);
    prop_oneof![
        4 => texts().prop_map(Value::from),
        2 => prop::collection::vec(texts(), 0..3).prop_map(Value::from),
        1 => (texts(), texts()).prop_map(|(name, member)| json!([{ name: member }])),
        1 => any::<i64>().prop_map(Value::from),
    ]
}

fn placeholders() -> impl Strategy<Value = String> {
    let chain = prop::collection::vec(prop::sample::select(FILTERS), 0..4);
    (prop::sample::select(&["payload.v", "payload.v.*"][..]), chain).prop_map(|(path, chain)| {
        format!("{{{{{path}{}}}}}", String::from_iter(chain.iter().map(|filter| format!(" | {filter}"))))
    })
}

/// Everything in a document that is not text.
fn xml_outline(document: &str) -> Vec<String> {
    let (mut reader, mut outline) = (quick_xml::Reader::from_str(document), Vec::new());
    loop {
        match reader.read_event().unwrap() {
            Event::Eof => return outline,
            Event::Start(start) => outline.push(format!("{} attributes", start.attributes().count())),
            Event::End(_) => outline.push("end".to_owned()),
            Event::Text(_) | Event::GeneralRef(_) => {}
            other => outline.push(format!("{other:?}")),
        }
    }
}

fn config() -> ProptestConfig {
    let (rng_seed, failure_persistence) = (RngSeed::Fixed(7), None);
    ProptestConfig { cases: 1000, rng_seed, failure_persistence, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn no_value_leaves_its_place(value in values(), placeholder in placeholders()) {
        let payload = json!({ "v": value });
        let Ok(bare) = render(&placeholder, &payload, Escaping::Text) else { return Ok(()) };
        let within = |around: &str, landing| render(&around.replace('_', &placeholder), &payload, landing).unwrap();

        let url = url::Url::parse(&within("https://example.com/a-_/b?q=_&r=1", Escaping::Url)).unwrap();
        let pairs = Vec::from_iter(url.query_pairs().map(|(_, value)| value.into_owned()));
        prop_assert_eq!(pairs, [bare.as_str(), "1"]);
        prop_assert_eq!((url.path_segments().unwrap().count(), url.fragment()), (2, None));

        for landing in [Escaping::Header, Escaping::Line, Escaping::Title] {
            prop_assert!(!within("_", landing).contains(char::is_control));
        }

        let xml = within("<a b=\"_\" c='_'>_</a>", Escaping::Xml);
        prop_assert_eq!(xml_outline(&xml), ["2 attributes", "end"]);
        prop_assert!(!xml.contains(|c: char| c < ' '));

        for delimiter in [",", ";", "\t"] {
            let written = within(&["1", "_", "Mr _", "\"(_)\"", "_!\n"].join(delimiter), Escaping::Csv);
            let mut builder = csv::ReaderBuilder::new();
            builder.has_headers(false).delimiter(delimiter.as_bytes()[0]);
            let records = Vec::from_iter(builder.from_reader(written.as_bytes()).into_records().map(Result::unwrap));
            let fields = vec!["1".to_owned(), bare.clone(), format!("Mr {bare}"), format!("({bare})"), format!("{bare}!")];
            prop_assert_eq!(records, [csv::StringRecord::from(fields)]);
        }

        prop_assert!(!within("_", Escaping::Slack).contains(['<', '>']));
        let wiki = within("_", Escaping::Wiki);
        let is_escaped = wiki.match_indices(['[', ']', '{', '}', '!']).all(|(at, _)| wiki[..at].ends_with('\\'));
        prop_assert!(is_escaped);
        for landing in [Escaping::Fenced, Escaping::Prompt] {
            prop_assert_eq!(within("_", landing).matches(['«', '»']).collect::<String>(), "«»");
        }
        prop_assert_eq!(within("_", Escaping::Markdown), Escaping::Markdown.escape(bare.clone()));

        let in_string: Text = format!("({placeholder})").parse().unwrap();
        let in_json = in_scope(&payload, |scope| in_string.render_json(scope)).unwrap();
        prop_assert_eq!(in_json, Value::from(format!("({bare})")));
    }

    #[test]
    fn every_key_can_be_spelled(key in made_of(HOSTILE, 6)) {
        let path = Path::of_root("payload").child(key.as_str());
        prop_assert_eq!(path.to_string().parse::<Path>(), Ok(path.clone()));
        let (typed, payload) = (format!("{{{{{path}}}}}"), json!({ key: "found" }));
        prop_assert_eq!(render(&typed, &payload, Escaping::Text), Ok("found".to_owned()));
    }

    #[test]
    fn no_text_panics_and_what_parses_can_be_stored(
        start in prop::sample::select(&["", "{{payload", "{{payload[", "{{payload.v|", "{{payload.v|date:\""][..]),
        middle in made_of(SYNTAX, 6),
        end in prop::sample::select(&["", "}}", "\"}}", "]}}"][..]),
        value in values(),
    ) {
        let typed = format!("{start}{middle}{end}");
        if let Ok(path) = format!("payload{middle}").parse::<Path>() {
            prop_assert_eq!(path.to_string().parse::<Path>(), Ok(path));
        }
        if typed.parse::<Text>().is_ok() {
            render(&typed, &json!({ "v": value }), Escaping::Text).ok();
        }
    }
}

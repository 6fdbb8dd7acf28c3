//! The list that a field offers while a path or a placeholder is typed into it.

use crate::domain::placeholder::{FilterKind, HEADERS_ROOT, Path, QUERY_ROOT};
use crate::explain::example::{Example, ExampleField, fields_of};
use crate::pages::prelude::*;

/// The name of the field that asks for the list. Its value is the name of the control that the list is for.
pub const PICK: &str = "pick";

const WHOLE_BODY: [(&str, &str); 2] =
    [("payload", "The whole body"), ("payload.", "A part of the body that arrived; type its name")];

#[derive(Template)]
#[template(path = "editing/placeholders.html")]
pub struct PlaceholderPicker {
    groups: Vec<OfferGroup>,
    has_filters: bool,
}

struct OfferGroup {
    heading: String,
    /// Where its values come from.
    note: String,
    offers: Vec<Offer>,
}

pub struct Offer {
    /// One that ends in a dot is for the person to finish.
    path: String,
    words: String,
    /// Whether `words` are an example's value, and not a description.
    is_value: bool,
}

impl Offer {
    pub fn new(path: impl Into<String>, meaning: impl Into<String>) -> Self {
        Self { path: path.into(), words: meaning.into(), is_value: false }
    }

    /// Every field below `root`.
    pub fn below(root: &Path, value: &Value) -> Vec<Self> {
        fields_of(root, value).into_iter().map(|field| Self::of_value(&field.path, field.shown)).collect()
    }

    fn of_value(path: impl ToString, shown: String) -> Self {
        Self { path: path.to_string(), words: shown, is_value: true }
    }
}

/// Says which event an example is.
pub fn origin_of(example: &Example, shell: &Shell) -> String {
    match &example.delivery {
        Some((_, at)) => format!("{}, {}", example.summary(), shell.ago(at)),
        None => format!("a sample of “{}”", example.summary()),
    }
}

/// The source's own keys, each with what is below it. A body whose members are the keys is listed as `payload`.
fn keys_of(example: &Example) -> Vec<Offer> {
    let (keys, is_open) = (example.keys(), example.occurrence.facts.source().descriptor().open_keys);
    let mut offers = Vec::new();
    for (key, value) in
        keys.as_object().into_iter().flatten().filter(|(key, _)| !is_open || *key == "trigger")
    {
        let root = Path::of_root(key.as_str());
        offers.extend((key != "trigger").then(|| Offer::of_value(&root, ExampleField::show(value))));
        offers.extend(Offer::below(&root, value));
    }
    offers
}

impl PlaceholderPicker {
    /// For a field that takes paths, with or without filters.
    pub fn for_paths() -> Self {
        Self { groups: Vec::new(), has_filters: true }
    }

    /// For a field that takes a JSON Pointer into the body.
    pub fn for_pointers(example: Option<&Example>, shell: &Shell) -> Self {
        let mut picker = Self { groups: Vec::new(), has_filters: false };
        let pointer = |ExampleField { path, shown }| {
            let steps = path.names().map(|name| format!("/{}", name.replace('~', "~0").replace('/', "~1")));
            Offer::of_value(String::from_iter(steps), shown)
        };
        if let Some(example) = example {
            let fields = fields_of(&Path::of_root("payload"), example.occurrence.payload.json());
            picker.add_noted("Body", origin_of(example, shell), fields.into_iter().map(pointer).collect());
        }
        picker
    }

    /// Adds a group, without the paths that an earlier one has.
    pub fn add(&mut self, heading: &str, offers: Vec<Offer>) {
        self.add_noted(heading, String::new(), offers);
    }

    pub fn add_noted(&mut self, heading: &str, note: String, mut offers: Vec<Offer>) {
        let earlier = self.groups.iter().flat_map(|group| &group.offers).map(|offer| offer.path.clone());
        let mut taken = std::collections::HashSet::<String>::from_iter(earlier);
        offers.retain(|offer| taken.insert(offer.path.clone()));
        if !offers.is_empty() {
            self.groups.push(OfferGroup { heading: heading.to_owned(), note, offers });
        }
    }

    /// Adds the source's own keys, and the fields of the example's body, query and headers.
    pub fn add_example(&mut self, example: &Example, shell: &Shell) {
        let (payload, origin) = (&example.occurrence.payload, origin_of(example, shell));
        let mut of_body = Vec::from(WHOLE_BODY.map(|(path, words)| Offer::new(path, words)));
        of_body.extend(Offer::below(&Path::of_root("payload"), payload.json()));
        self.add_noted("The source's keys", origin.clone(), keys_of(example));
        self.add_noted("Body", origin, of_body);
        if !example.occurrence.facts.source().has_head() {
            return;
        }
        for (heading, root, words) in [
            ("Query", QUERY_ROOT, "A parameter of the URL; type its name"),
            ("Headers", HEADERS_ROOT, "A header of the call; type its name"),
        ] {
            let sent = payload.head().and_then(|head| head.root(root)).unwrap_or(&Value::Null);
            let mut offers = Offer::below(&Path::of_root(root), sent);
            offers.push(Offer::new(format!("{root}."), words));
            self.add(heading, offers);
        }
    }

    /// Adds what every event has, and the time.
    pub fn add_common(&mut self) {
        let offers = |choices: &[(&str, &str)]| {
            Vec::from_iter(choices.iter().map(|&(path, words)| Offer::new(path, words)))
        };
        let of_event = [
            ("trigger.source", "The kind of source"),
            ("trigger.event", "The event's name"),
            ("trigger.actor", "Who caused it"),
        ];
        self.add("Event", offers(&of_event));
        self.add("Body", offers(&WHOLE_BODY));
        self.add("Time", offers(&[("now", "The time, in UTC"), ("today", "The date, in UTC")]));
    }
}

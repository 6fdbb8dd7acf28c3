//! A small call that an endpoint reads, for its `curl` line and the tester.

use serde_json::{Value, json};

use super::envelope::Envelope;
use super::locator::{Locator, get_or_create};
use super::preset::PresetDefinition;
use super::{EndpointSpec, Format, Locators, Preset, cloudevents};

use crate::domain::query::Query;
use crate::domain::signature::Scheme;
use crate::domain::text::plain;
use crate::domain::time::Timestamp;

impl EndpointSpec {
    /// Headers to send beside the proof, and a body. Its ids come from `now`, so a later sample is a new event.
    pub fn sample(&self, now: Timestamp) -> (Vec<(String, String)>, String) {
        let id = format!("sample-{}", now.micros());
        let (mut headers, mut body) = self.base_sample(&id, now);
        let path_to_event = self.path_to_event(&mut body);
        // A preset's sample has a scope as it is, and need not have every part that some event may add to one.
        let scope = if self.preset.is_some() { &Locators::default() } else { &self.scope_pointer };
        // The type's first part goes last, so that it survives where two pointers overlap.
        for (locators, value, needs_scalar) in [
            (&self.time_pointer, now.to_string().as_str(), true),
            (&self.id_pointer, &id, false),
            (&self.subject_pointer, &id, false),
            (scope, "sample", false),
            (&self.type_pointer, "sample", true),
        ] {
            for entry in locators.entries().rev() {
                let event = get_or_create(&mut body, &path_to_event).clone();
                let envelope =
                    Envelope::new(self, &headers.iter().cloned().collect(), &Query::default(), &body);
                let is_answered = if needs_scalar {
                    envelope.scalar(entry, Some(&event)).is_some()
                } else {
                    envelope.part(entry, Some(&event), &id).is_some()
                };
                match entry.first().filter(|_| !is_answered) {
                    Some(Locator::Body(pointer)) => {
                        *get_or_create(get_or_create(&mut body, &path_to_event), &pointer.members()) =
                            value.into();
                    }
                    Some(Locator::Header(name)) if !self.scheme.writes_header(name) => {
                        headers.push((name.clone(), value.to_owned()));
                    }
                    _ => {}
                }
            }
        }
        let is_form = headers.iter().any(|(_, value)| value == "application/x-www-form-urlencoded");
        let Some(fields) = body.as_object().filter(|_| is_form) else { return (headers, body.to_string()) };
        let fields = fields.iter().map(|(name, value)| (name, plain(value)));
        (headers, form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish())
    }

    fn base_sample(&self, id: &str, now: Timestamp) -> (Vec<(String, String)>, Value) {
        let definition = match self.format {
            Format::CloudEvents if self.preset != Some(Preset::EventGrid) => Preset::CloudEvents.definition(),
            // Its proof needs a list of notifications to stand in.
            Format::Json if self.scheme == Scheme::MicrosoftGraph => Preset::MicrosoftGraph.definition(),
            _ => self.preset.map_or(&PresetDefinition::PLAIN, Preset::definition),
        };
        let mut headers: Vec<_> = definition
            .sample_headers
            .iter()
            .map(|(name, value)| ((*name).to_owned(), (*value).to_owned()))
            .collect();
        if self.format == Format::CloudEvents {
            headers.push(("Content-Type".into(), cloudevents::CONTENT_TYPE.into()));
        }
        let mut body = if self.format == Format::Changes {
            self.sample_change(id)
        } else {
            (definition.sample)(id, now)
        };
        if self.scheme == Scheme::Linear {
            body["webhookTimestamp"] = (now.micros() / 1000).into();
        }
        (headers, body)
    }

    /// Where the sample's one event is: the body itself, or the first element of a list made for it if need be.
    fn path_to_event(&self, body: &mut Value) -> Vec<String> {
        let Some(Locator::Body(pointer)) = self.items_pointer.places().next() else { return Vec::new() };
        let mut path = pointer.members();
        let list = get_or_create(body, &path);
        if !list.is_array() {
            *list = json!([{ "message": "Hello" }]);
        }
        path.push("0".into());
        path
    }
}

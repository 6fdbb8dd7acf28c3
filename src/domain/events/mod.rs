//! How an event endpoint reads a body: which events it holds, and the type and keys of each.

mod body_credentials;
mod challenge;
pub(crate) mod changes;
mod cloudevents;
mod credentials;
mod envelope;
pub(crate) mod hook;
pub(crate) mod hook_body;
pub(crate) mod hook_call;
mod locator;
mod preset;
mod read;
mod sample;
mod senders;
mod stand_in;
#[cfg(test)]
mod tests;
mod typed_call;
mod typed_keys;
mod unfolding;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub use self::body_credentials::without_quoted;
pub use self::challenge::{Challenge, ChallengeAnswer};
use self::changes::ChangeRules;
use self::hook::Hook;
use self::locator::Locator;
pub use self::locator::Locators;
use self::preset::PresetDefinition;
pub use self::preset::{Acknowledgement, Preset};
pub use self::read::Event;
pub use self::senders::{CallLimits, Resends};
pub use self::stand_in::{KnownBy, StandIn};
pub use self::typed_keys::TypeSuffixes;
use super::invalid::Invalid;
use super::request_head::QUERY_ROOT;
use super::signature::{Encoding, Scheme, SchemeName};
use super::string_enum::string_enum;

string_enum! {
    /// The format of the bodies that an event endpoint receives.
    Format { Json = "json", CloudEvents = "cloudevents", Changes = "changes" }
}

/// An endpoint's settings with its preset filled in, so that a later change to the preset cannot change
/// the identity of events that already arrived.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EndpointSpec {
    pub preset: Option<Preset>,
    pub scheme: Scheme,
    pub format: Format,
    /// The parts of the event's type, which are joined with dots. Only the first is required.
    pub type_pointer: Locators,
    /// If any part is missing, a digest stands in.
    pub id_pointer: Locators,
    /// If any part is missing, the id stands in.
    pub subject_pointer: Locators,
    /// If every part is missing, the type stands in.
    pub scope_pointer: Locators,
    /// The first entry that holds a time.
    pub time_pointer: Locators,
    /// Lists whose elements are each an event.
    pub items_pointer: Locators,
    /// With `rules`, for the format `changes`, which has none of the pointers above.
    #[serde(default)]
    pub tenant_pointer: Locators,
    #[serde(default)]
    pub rules: ChangeRules,
    /// If this is set, the endpoint answers at `/hooks/{id}` and the other fields do not apply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hook: Option<Box<Hook>>,
}

/// What a person sets. A blank text or an empty list counts as not given.
#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "SpecFields")]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct EndpointSpecFields {
    /// Fills in the scheme and the pointers for a known sender.
    pub preset: Option<Preset>,
    /// How calls prove themselves.
    pub scheme: Option<SchemeName>,
    /// The header that carries the proof.
    pub signature_header: Option<String>,
    /// What comes before the MAC, such as `sha256=`.
    pub signature_prefix: Option<String>,
    pub signature_encoding: Option<Encoding>,
    /// What a body holds.
    pub format: Option<Format>,
    pub type_pointer: Option<Locators>,
    /// What tells a redelivery from a new event.
    pub id_pointer: Option<Locators>,
    /// What gets one run at most.
    pub subject_pointer: Option<Locators>,
    /// What the cooldown counts over.
    pub scope_pointer: Option<Locators>,
    pub time_pointer: Option<Locators>,
    /// A list whose elements are each an event.
    pub items_pointer: Option<Locators>,
    /// For data changes, whose record it is.
    pub tenant_pointer: Option<Locators>,
    /// Here an empty list is no rules, not the preset's.
    pub rules: Option<ChangeRules>,
    pub hook: Option<Box<Hook>>,
}

impl EndpointSpecFields {
    fn scheme(&self, definition: &PresetDefinition) -> Result<Scheme, Invalid> {
        let name = self.scheme.unwrap_or(definition.scheme);
        // A preset's header, prefix and encoding belong to its own scheme.
        let definition = if name == definition.scheme { definition } else { &PresetDefinition::PLAIN };
        let [header, prefix] = [&self.signature_header, &self.signature_prefix]
            .map(|typed| typed.as_deref().filter(|text| !text.trim().is_empty()));
        let encoding = self.signature_encoding.or(definition.encoding);
        Scheme::new(name, header.or(definition.header), prefix.or(definition.prefix), encoding)
    }
}

impl EndpointSpec {
    /// Starts from the preset, if any; whatever else is given overrides it.
    pub fn build(fields: EndpointSpecFields) -> Result<Self, Invalid> {
        if let Some(hook) = fields.hook {
            hook.check().map_err(|invalid| invalid.within("hook"))?;
            return Ok(Self {
                scheme: hook.scheme(),
                hook: Some(hook),
                ..Self::build(EndpointSpecFields::default())?
            });
        }
        let definition = fields.preset.map_or(&PresetDefinition::PLAIN, Preset::definition);
        let format = fields.format.unwrap_or(definition.format);
        let identity =
            if format == Format::CloudEvents { Preset::CloudEvents.definition() } else { definition };
        let chosen = |given: Option<Locators>, default: &[&str]| match given.filter(|given| !given.is_empty())
        {
            Some(given) => Ok(given),
            None => Locators::parse(default).map_err(|message| Invalid::new("preset", message)),
        };
        let is_changes = format == Format::Changes;
        if fields.preset.is_some() && is_changes != (definition.format == Format::Changes) {
            return Err(Invalid::new(
                "format",
                format!("the preset's sender posts {}, not {format}", definition.format),
            ));
        }
        let presets_rules = || fields.preset.map_or(Ok(ChangeRules::default()), Preset::rules);
        let mut spec = Self {
            preset: fields.preset,
            scheme: fields.scheme(definition)?,
            format,
            type_pointer: chosen(fields.type_pointer, if is_changes { &[] } else { definition.kind })?,
            id_pointer: chosen(fields.id_pointer, identity.id)?,
            subject_pointer: chosen(fields.subject_pointer, definition.subject)?,
            scope_pointer: chosen(fields.scope_pointer, definition.scope)?,
            time_pointer: chosen(fields.time_pointer, identity.time)?,
            items_pointer: chosen(fields.items_pointer, definition.items)?,
            tenant_pointer: fields.tenant_pointer.unwrap_or_default(),
            rules: fields.rules.map_or_else(presets_rules, Ok)?,
            hook: None,
        };
        spec.check()?;
        spec.check_changes()?;
        spec.rules.tidy()?;
        Ok(spec)
    }

    fn check_changes(&self) -> Result<(), Invalid> {
        let (tenant, only_changes) = (&self.tenant_pointer, "can be used only with the format changes");
        let is_member =
            |place: &Locator| matches!(place, Locator::Body(pointer) if !pointer.members().is_empty());
        let pointer = self.pointers().into_iter().find(|(_, locators)| !locators.is_empty());
        let (field, fault) = match (self.format, pointer) {
            (Format::Changes, Some((field, _))) => {
                (field, "cannot be used with the format changes, whose rules name each event")
            }
            (Format::Changes, None) if tenant.entries().count() > 1 || !tenant.places().all(is_member) => {
                ("tenantPointer", "must point at one member of the record, such as /workspaceId")
            }
            (Format::Json | Format::CloudEvents, _) if !tenant.is_empty() => ("tenantPointer", only_changes),
            (Format::Json | Format::CloudEvents, _) if !self.rules.is_empty() => ("rules", only_changes),
            _ => return Ok(()),
        };
        Err(Invalid::new(field, fault))
    }

    fn check(&self) -> Result<(), Invalid> {
        let is_credential = |name: &str| {
            [self.scheme.header(), "authorization", "cookie"]
                .iter()
                .any(|header| header.eq_ignore_ascii_case(name))
        };
        for (field, locators) in self.pointers() {
            for place in locators.places() {
                let fault = match (field, place) {
                    (_, Locator::Header(name)) if is_credential(name) => {
                        "holds a credential, which would then be shown in the ledger"
                    }
                    (_, Locator::Query(name)) if self.credentials().is_name(QUERY_ROOT, name) => {
                        "holds a credential, which would then be shown in the ledger"
                    }
                    (
                        "itemsPointer",
                        Locator::Header(_)
                        | Locator::Query(_)
                        | Locator::Digest
                        | Locator::Content
                        | Locator::Text(_),
                    ) => "cannot hold a list; point into the body",
                    ("typePointer" | "timePointer", Locator::Digest | Locator::Content) => {
                        "can stand only for an id, subject or scope"
                    }
                    ("typePointer" | "timePointer", Locator::Body(pointer))
                        if pointer.members().is_empty() =>
                    {
                        "is the whole body; point at one of its members"
                    }
                    _ => continue,
                };
                return Err(Invalid::new(field, format!("`{place}` {fault}")));
            }
        }
        let is_fixed = |place: &Locator| matches!(place, Locator::Text(_));
        for (field, locators) in [("idPointer", &self.id_pointer), ("subjectPointer", &self.subject_pointer)]
        {
            if !locators.is_empty() && locators.entries().all(|entry| entry.iter().any(is_fixed)) {
                return Err(Invalid::new(
                    field,
                    "needs a part without fixed text, or every event could be the same one",
                ));
            }
        }
        if self.format == Format::CloudEvents && !self.items_pointer.is_empty() {
            return Err(Invalid::new(
                "itemsPointer",
                "cannot be used with cloudevents, whose batches are read without it",
            ));
        }
        Ok(())
    }

    fn pointers(&self) -> [(&'static str, &Locators); 6] {
        [
            ("typePointer", &self.type_pointer),
            ("idPointer", &self.id_pointer),
            ("subjectPointer", &self.subject_pointer),
            ("scopePointer", &self.scope_pointer),
            ("timePointer", &self.time_pointer),
            ("itemsPointer", &self.items_pointer),
        ]
    }

    /// Every member of `EndpointSpecFields`, null where unused. Building from it gives this spec again.
    pub fn to_json(&self) -> Map<String, Value> {
        let (header, prefix, encoding) = match &self.scheme {
            scheme if let Some((header, prefix, encoding)) = scheme.layout() => {
                (Some(header), Some(prefix), Some(encoding))
            }
            Scheme::SharedSecret { header } => (Some(header.as_str()), None, None),
            _ => (None, None, None),
        };
        let settings = [
            ("preset", json!(self.preset)),
            ("scheme", json!(self.scheme.name())),
            ("signatureHeader", json!(header)),
            ("signaturePrefix", json!(prefix)),
            ("signatureEncoding", json!(encoding)),
            ("format", json!(self.format)),
        ];
        let pointers = self.pointers().map(|(key, locators)| (key, json!(locators)));
        let changes = [("tenantPointer", json!(self.tenant_pointer)), ("rules", json!(self.rules))];
        settings
            .into_iter()
            .chain(pointers)
            .chain(changes)
            .chain([("hook", json!(self.hook))])
            .map(|(key, value)| (key.to_owned(), value))
            .collect()
    }
}

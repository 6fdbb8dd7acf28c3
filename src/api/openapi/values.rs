//! The schemas of types that read and write themselves, which a derive cannot see into.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use super::shapes::{any_of, integration_members, members};
use crate::domain::account::Email;
use crate::domain::condition::{Comparison, Condition, Pointer};
use crate::domain::events::{EndpointSpec, EndpointSpecFields, Locators};
use crate::domain::http::BaseUrl;
use crate::domain::integration::IntegrationConfig;
use crate::domain::keys::{Key, OwnerKey};
use crate::domain::money::Usd;
use crate::domain::network::Networks;
use crate::domain::pattern::NamePatterns;
use crate::domain::placeholder::Text;
use crate::domain::schema::InputSchema;
use crate::domain::secret::Secret;
use crate::domain::sources::{SourceKind, When};
use crate::domain::steps::{StepKind, StepList};
use crate::domain::time::Timestamp;

macro_rules! schemas {
    (inline: $inline:literal; $($type:ident: |$generator:pat_param| $schema:expr;)+) => {$(
        impl JsonSchema for $type {
            fn inline_schema() -> bool {
                $inline
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    )+};
}

fn of_type(kind: &str, description: &str) -> Schema {
    json_schema!({ "type": kind, "description": description })
}

fn texts(description: &str) -> Schema {
    json_schema!({ "type": "array", "items": { "type": "string" }, "description": description })
}

schemas! {
    inline: true;
    Email: |_| of_type("string", "An email address.");
    Secret: |_| json_schema!({ "type": "string", "format": "password" });
    Timestamp: |_| json_schema!({ "type": "string", "format": "date-time" });
    Usd: |_| json_schema!({ "type": "number", "minimum": 0, "description": "US dollars." });
    Key: |_| of_type("string", "What makes an occurrence the same as another.");
    OwnerKey: |_| of_type("string", "Names the owner, also after it is renamed or removed.");
    BaseUrl: |_| of_type("string", "An http or https URL.");
    Pointer: |_| of_type("string", "A JSON Pointer.");
    Text: |_| of_type("string", "Text that may hold `{{placeholders}}`.");
    Networks: |_| texts("Addresses or CIDR ranges.");
    NamePatterns: |_| texts("Names such as `acme/shop`, or patterns with `*` and `{a,b}`. One that starts with `!` excludes.");
    Comparison: |_| of_type("object", "A comparison, such as `{pointer, op, value}`.");
    InputSchema: |_| of_type("object", "A JSON Schema.");
    Locators: |_| json_schema!({
        "type": ["string", "array", "null"],
        "items": { "type": "string" },
        "description": "A JSON Pointer, `header:X-Name`, `query:name`, or a list of those.",
    });
    When: |generator| json_schema!({
        "type": "object",
        "required": ["source", "filters"],
        "properties": { "source": generator.subschema_for::<SourceKind>(), "filters": { "type": "object" } },
    });
    EndpointSpec: |generator| any_of([members::<EndpointSpecFields>(generator)]);
    IntegrationConfig: |generator| integration_members(generator);
}

// These two are named, so that the schema of the YAML files can put fuller definitions in their place.
schemas! {
    inline: false;
    Condition: |_| of_type("object", "A tree of `and` and `or` over comparisons.");
    StepList: |generator| json_schema!({
        "type": "array",
        "items": {
            "type": "object",
            "description": "Its other members depend on its kind.",
            "required": ["id", "kind"],
            "properties": { "id": { "type": "string" }, "kind": generator.subschema_for::<StepKind>() },
        },
    });
}

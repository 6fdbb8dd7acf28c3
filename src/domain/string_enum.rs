//! Enums that are stored and sent as fixed words.

/// Declares an enum whose variants each have one spelling, read without regard to case or outer spaces.
///
/// `Name with title -> &'static str { Variant = "spelling" => "Title" }` also declares the method `title`.
macro_rules! string_enum {
    ($(#[$meta:meta])* $name:ident with $method:ident -> $type:ty {
        $($(#[$doc:meta])* $variant:ident = $word:literal => $value:expr),+ $(,)?
    }) => {
        string_enum! { $(#[$meta])* $name { $($(#[$doc])* $variant = $word),+ } }

        impl $name {
            pub const fn $method(self) -> $type {
                match self { $(Self::$variant => $value),+ }
            }
        }
    };
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $name {
            $($(#[$doc])* $variant),+
        }

        impl $name {
            pub const ALL: &'static [Self] = &[$(Self::$variant),+];

            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word),+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                Ok(Self::ALL[$crate::domain::string_enum::position(&[$($word),+], text)?])
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }

        impl schemars::JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                $crate::domain::string_enum::schema(&[$($word),+])
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                <String as serde::Deserialize>::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}

pub(crate) use string_enum;

pub(crate) fn schema(words: &[&str]) -> schemars::Schema {
    schemars::json_schema!({ "type": "string", "enum": words })
}

/// Finds `text` among an enum's spellings. It is outside the macro so that it is compiled once.
pub(crate) fn position(words: &[&str], text: &str) -> Result<usize, String> {
    let found = words.iter().position(|word| word.eq_ignore_ascii_case(text.trim()));
    found.ok_or_else(|| format!("`{}` is not one of {}", super::text::clip(text, 60), words.join(", ")))
}

//! Reading only some members of a JSON text. Building the whole tree of a git host's delivery costs several times
//! more than deciding it.

use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::json::RESERVED_MEMBER;

/// A selection of JSON members to parse. An array on the way to one is kept whole.
#[derive(Debug, Clone, Default)]
pub struct Outline {
    is_whole: bool,
    members: Vec<(String, Outline)>,
}

impl Outline {
    /// Builds an outline from paths written as `a.b`, with spaces between them.
    pub fn of(paths: &[&str]) -> Self {
        let mut outline = Self::default();
        paths.iter().flat_map(|list| list.split_whitespace()).for_each(|path| outline.add(path.split('.')));
        outline
    }

    pub fn add<'a>(&mut self, path: impl IntoIterator<Item = &'a str>) {
        let end = path.into_iter().fold(self, |outline, name| {
            let known = outline.members.iter().position(|(known, _)| known == name);
            let index = known.unwrap_or_else(|| {
                outline.members.push((name.to_owned(), Self::default()));
                outline.members.len() - 1
            });
            &mut outline.members[index].1
        });
        end.is_whole = true;
    }

    /// Checks the whole text as strictly as a parser would. `None` if it is not an object that is certain to parse.
    /// That includes any with a fraction in it, which serde_json presents as the reserved member.
    pub fn read(&self, text: &str) -> Option<Value> {
        let mut parser = serde_json::Deserializer::from_str(text);
        let kept = (!self.is_whole).then(|| parser.deserialize_map(self).ok())??;
        parser.end().ok().and_then(|()| super::json::admit(kept, super::problem::Code::Internal).ok())
    }
}

/// Finds a member's name in an outline.
struct MemberName<'a>(&'a [(String, Outline)]);

impl<'a> Visitor<'_> for MemberName<'a> {
    type Value = Option<&'a (String, Outline)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a name")
    }

    fn visit_str<E: Error>(self, name: &str) -> Result<Self::Value, E> {
        if name == RESERVED_MEMBER {
            return Err(E::custom("the name is reserved"));
        }
        Ok(self.0.iter().find(|(known, _)| known == name))
    }
}

impl<'de, 'a> DeserializeSeed<'de> for MemberName<'a> {
    type Value = Option<&'a (String, Outline)>;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<Self::Value, D::Error> {
        parser.deserialize_str(self)
    }
}

/// Passes over a value. serde's own `IgnoredAny` would check neither its depth nor its escapes.
struct SkipValue;

macro_rules! plain_values {
    (|$value:ident| $kept:expr) => {
        plain_values!(|$value| $kept, visit_bool bool, visit_i64 i64, visit_u64 u64, visit_str &str);

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("JSON")
        }

        fn visit_unit<E>(self) -> Result<Self::Value, E> {
            Ok(Default::default())
        }
    };
    (|$value:ident| $kept:expr, $($req:ident $type:ty),+) => {$(
        fn $req<E>(self, $value: $type) -> Result<Self::Value, E> {
            Ok($kept)
        }
    )+};
}

impl<'de> Visitor<'de> for SkipValue {
    type Value = ();

    plain_values!(|_value| ());

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(Self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while members.next_entry_seed(MemberName(&[]), Self)?.is_some() {}
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for SkipValue {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &Outline {
    type Value = Value;

    plain_values!(|value| value.into());

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Value, A::Error> {
        Value::deserialize(serde::de::value::SeqAccessDeserializer::new(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Value, A::Error> {
        let mut kept = Map::with_capacity(self.members.len());
        while let Some(wanted) = members.next_key_seed(MemberName(&self.members))? {
            match wanted {
                Some((name, outline)) => drop(kept.insert(name.clone(), members.next_value_seed(outline)?)),
                None => members.next_value_seed(SkipValue)?,
            }
        }
        Ok(kept.into())
    }
}

impl<'de> DeserializeSeed<'de> for &Outline {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<Value, D::Error> {
        if self.is_whole { Value::deserialize(parser) } else { parser.deserialize_any(self) }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(text: &str) -> Option<Value> {
        Outline::of(&["a.b a.list.0", "whole"]).read(text)
    }

    #[test]
    fn only_the_named_members_are_kept() {
        let text = r#"{"x":[{"b":1}],"a":{"c":2,"\u0062":"kept","list":[1,{"d":2}]},"whole":{"e":[1.5]}}"#;
        assert_eq!(
            read(text),
            Some(json!({ "a": { "b": "kept", "list": [1, { "d": 2 }] }, "whole": { "e": [1.5] } }))
        );
        assert_eq!(read(r#"{"a":{"b":1},"a":"last"}"#), Some(json!({ "a": "last" })));
    }

    #[test]
    fn what_a_parser_would_refuse_is_refused_in_members_that_are_passed_over() {
        let deep = format!(r#"{{"x":{}{}}}"#, "[".repeat(127), "]".repeat(127));
        let reserved = format!(r#"{{"x":{{"y":1,"{RESERVED_MEMBER}":"z"}}}}"#);
        let kept = reserved.replacen('x', "whole", 1);
        for text in [&deep, &reserved, &kept, r#"{"x":"\ud83d"}"#, r#"{"x":[1,]}"#, "{} {}", "[]"] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}

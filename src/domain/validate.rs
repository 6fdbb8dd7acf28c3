//! Validates and normalizes the names and lists that people type.

use super::invalid::Invalid;
use super::text::{is_ascii_word, single_spaced};

pub const MAX_NAME_CHARS: usize = 100;

/// A name as people type it: one line, with stray spaces removed.
pub fn name(field: &str, typed: &str) -> Result<String, Invalid> {
    let name = single_spaced(typed);
    if name.is_empty() {
        Err(Invalid::new(field, "must not be empty"))
    } else if name.chars().count() > MAX_NAME_CHARS {
        Err(Invalid::new(field, format!("must be at most {MAX_NAME_CHARS} characters")))
    } else if name.contains(char::is_control) {
        Err(Invalid::new(field, "must not contain control characters"))
    } else {
        Ok(name)
    }
}

/// A name that is safe in a URL or as a directory's.
pub fn slug(field: &str, typed: &str) -> Result<String, Invalid> {
    let slug = typed.trim();
    let plain = is_ascii_word(slug, "._-");
    if plain && slug.len() <= 64 && slug.starts_with(|first: char| first.is_ascii_alphanumeric()) {
        Ok(slug.to_owned())
    } else {
        Err(Invalid::new(
            field,
            "must be 1 to 64 letters, digits, `.`, `_` or `-`, starting with a letter or digit",
        ))
    }
}

/// Trims a typed list and drops its blank and repeated entries.
pub fn tidy_list(field: &str, entries: &mut Vec<String>) -> Result<(), Invalid> {
    const MAX_ENTRIES: usize = 50;
    if entries.len() > MAX_ENTRIES {
        return Err(Invalid::new(field, format!("must have at most {MAX_ENTRIES} entries")));
    }
    let mut tidy = Vec::new();
    for entry in entries.iter().filter(|entry| !entry.trim().is_empty()) {
        let entry = name(field, entry)?;
        if !tidy.contains(&entry) {
            tidy.push(entry);
        }
    }
    *entries = tidy;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lose_stray_spaces_and_must_say_something() {
        assert_eq!(name("name", "  Nightly \r\n build ").unwrap(), "Nightly build");
        assert!(name("name", " \t").is_err());
        assert!(name("name", "a\0").is_err());
    }
}

//! Receivers' paths as senders store them: with a slash too many, in other case, or with a space or a line end that was
//! pasted along. A trigger's path must be exact, and an imported hook follows its own rules, so neither is tidied.

use actix_web::dev::ServiceRequest;
use actix_web::http::Uri;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::domain::public_url::Prefix;

/// What the paths begin with. The last segment names the endpoint, and keeps its case unless it is one of `FIXED_ENDS`.
const STARTS: [&[&str]; 4] = [
    &["api", "v1", "webhooks", "events"],
    &["api", "v1", "webhooks", "git"],
    &["api", "v1", "webhooks"],
    &["api", "automation", "hook"],
];
const FIXED_ENDS: [&str; 2] = ["git", "jira"];

/// Routes the request by its tidy path. `request.path()` stays as it was sent, since some senders sign it.
pub fn route_by_tidy_path(prefix: Option<&Prefix>, request: &mut ServiceRequest) {
    if let Some(uri) = tidied(prefix, request.path()).and_then(|path| path.parse::<Uri>().ok()) {
        request.match_info_mut().get_mut().update(&uri);
    }
}

/// Returns `None` if the path is tidy already, or is not a receiver's.
fn tidied(prefix: Option<&Prefix>, path: &str) -> Option<String> {
    let is_plain = |byte: u8| byte != b'%' && byte != b'+' && !byte.is_ascii_uppercase();
    if path.bytes().all(is_plain) && !path.ends_with('/') && !path.contains("//") {
        return None;
    }
    let is_padding = |c: char| c.is_whitespace() || matches!(c, '+' | '\u{200b}' | '\u{feff}');
    let decoded =
        Vec::from_iter(path.split('/').map(|segment| percent_decode_str(segment).decode_utf8_lossy()));
    let segments: Vec<&str> = decoded
        .iter()
        .map(|segment| segment.trim_matches(is_padding))
        .filter(|segment| !segment.is_empty())
        .collect();
    let prefix: Vec<&str> =
        prefix.into_iter().flat_map(|prefix| prefix.as_str().split('/').skip(1)).collect();
    let segments = after(&prefix, &segments).unwrap_or(&segments);
    let (start, end) = STARTS.into_iter().find_map(|start| match after(start, segments)? {
        [end] => Some((start, *end)),
        _ => None,
    })?;
    let end = FIXED_ENDS.into_iter().find(|fixed| fixed.eq_ignore_ascii_case(end)).unwrap_or(end);
    Some(format!("/{}/{}", start.join("/"), utf8_percent_encode(end, NON_ALPHANUMERIC)))
}

/// The segments that follow `start`, in whatever case they have it.
fn after<'a>(start: &[&str], segments: &'a [&'a str]) -> Option<&'a [&'a str]> {
    let (head, rest) = segments.split_at_checked(start.len())?;
    head.iter().zip(start).all(|(sent, known)| sent.eq_ignore_ascii_case(known)).then_some(rest)
}

//! An issue's timeline, which says what a delivery about labels leaves out.

use crate::clients::git_host::Repository;
use crate::clients::prelude::*;

/// How far an event in an issue's timeline may be from the time in the delivery that tells of it.
const SAME_MOMENT: Duration = Duration::from_secs(3);

pub(super) async fn labelling(
    repository: &Repository,
    issue: u64,
    labels: &[String],
    by: i64,
    at: Timestamp,
) -> ClientResult<Option<(String, u64)>> {
    let since = (at - SAME_MOMENT * 2).format("%Y-%m-%dT%H:%M:%SZ");
    let added = |event: &Value| {
        let (label, when) =
            (event["label"]["name"].as_str()?, event["created_at"].as_str()?.parse::<Timestamp>().ok()?);
        // The body is 1 for a label that came, and empty for one that went.
        let is_it = event["type"] == "label"
            && event["body"] == "1"
            && event["user"]["id"].as_i64() == Some(by)
            && (at - SAME_MOMENT..=at + SAME_MOMENT).contains(&when)
            && labels.iter().any(|wanted| wanted == label);
        Some((label.to_owned(), event["id"].as_u64()?)).filter(|_| is_it)
    };
    let path = repository.path(format!("/issues/{issue}/timeline?since={since}"));
    Ok(repository.session.pages(&path, "", added).await?.into_iter().max_by_key(|(_, id)| *id))
}

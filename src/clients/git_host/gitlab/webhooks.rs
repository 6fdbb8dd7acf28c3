//! A project's webhook.

use reqwest::Method;

use crate::clients::git_host::Repository;
use crate::clients::prelude::*;

/// The receiver keeps nothing of a confidential issue or an internal note. They are asked for all the same, so that the
/// delivery log can say why a label or a command there started nothing.
fn settings(url: &str, secret: &Secret) -> Value {
    json!({
        "url": url,
        "token": secret.expose(),
        "name": "Sluicegate",
        "push_events": true,
        "tag_push_events": true,
        "issues_events": true,
        "merge_requests_events": true,
        "note_events": true,
        "pipeline_events": true,
        "releases_events": true,
        "confidential_issues_events": true,
        "confidential_note_events": true,
    })
}

/// GitLab switches a webhook off after repeated failures, so such a one is replaced. One that works is kept, with its
/// history and whatever else a person has set on it.
pub async fn set(repository: &Repository, url: &str, secret: &Secret) -> ClientResult<()> {
    let (session, hooks) = (&repository.session, repository.path("/hooks"));
    let ours = |hook: &Value| {
        let works = hook["alert_status"].as_str().is_none_or(|status| status == "executable");
        Some((hook["id"].as_u64().filter(|_| hook["url"] == url)?, works))
    };
    let earlier = session.optional_pages(&hooks, ours).await?;
    let kept = earlier.iter().find(|(_, works)| *works).map(|(id, _)| *id);
    let (method, path) = match kept {
        Some(id) => (Method::PUT, format!("{hooks}/{id}")),
        None => (Method::POST, hooks.clone()),
    };
    let answer = session.send(method, &path, Some(&settings(url, secret))).await?;
    let is_unprocessable = answer.status == 422;
    session.accept(answer, &path).map_err(|fault| match is_unprocessable {
        true => ClientError::permanent(format!(
            "{} If this server has a private address, a GitLab administrator must allow it under Admin → Settings → \
             Network → Outbound requests.",
            fault.message
        )),
        false => fault,
    })?;
    for (id, _) in earlier {
        if Some(id) != kept {
            session.accept(session.send(Method::DELETE, &format!("{hooks}/{id}"), None).await?, &hooks)?;
        }
    }
    Ok(())
}

//! Notes on issues, merge requests and commits, and the discussions that they form.

use reqwest::Method;

use super::{quick_actions, users};
use crate::clients::git_host::session::{segment, unexpected_response};
use crate::clients::git_host::{CommentTarget, HostComment, Repository, Thread};
use crate::clients::prelude::*;

/// No note has this id, so a comment that is given it counts as deleted when it is to be edited.
const NO_ID: u64 = 0;

struct Discussion {
    id: String,
    /// Whether it is a lone comment, which becomes a thread when someone replies.
    lone: bool,
    unresolved: bool,
    /// The file and line. A discussion in the overview has none.
    place: Option<String>,
    notes: Vec<HostComment>,
}

/// The issue, merge request or commit that notes are on.
struct Noteable<'a> {
    repository: &'a Repository,
    api_path: String,
    page: String,
    is_commit: bool,
}

impl<'a> Noteable<'a> {
    fn of(repository: &'a Repository, target: &CommentTarget) -> Self {
        let (in_api, on_site) = match target {
            CommentTarget::Issue(number) => (format!("issues/{number}"), format!("issues/{number}")),
            CommentTarget::PullRequest(number) | CommentTarget::Thread { pull_request: number, .. } => {
                (format!("merge_requests/{number}"), format!("merge_requests/{number}"))
            }
            CommentTarget::Commit(sha) => {
                (format!("repository/commits/{}", segment(sha)), format!("commit/{}", segment(sha)))
            }
        };
        let page = format!("{}/{}/-/{on_site}", repository.session.host.access.url, repository.full_name);
        let is_commit = matches!(target, CommentTarget::Commit(_));
        Self { repository, api_path: repository.path(format!("/{in_api}")), page, is_commit }
    }

    fn read(&self, note: &Value) -> Option<HostComment> {
        let (id, author) = (note["id"].as_u64()?, users::read(&note["author"])?);
        Some(HostComment { id, author, body: plain(&note["body"]), url: format!("{}#note_{id}", self.page) })
    }

    /// Leaves out GitLab's own record of changes, and internal notes, whose words a run could carry to more readers.
    fn read_public(&self, note: &Value) -> Option<HostComment> {
        let is_left_out = ["system", "internal", "confidential"].iter().any(|flag| note[*flag] == true);
        self.read(note).filter(|_| !is_left_out)
    }

    async fn discussions(&self) -> ClientResult<Vec<Discussion>> {
        let read = |discussion: &Value| {
            let notes = discussion["notes"].as_array()?;
            let is_unresolved = |note: &Value| note["resolvable"] == true && note["resolved"] != true;
            Some(Discussion {
                id: segment(discussion["id"].as_str()?),
                lone: discussion["individual_note"] == true,
                unresolved: notes.iter().any(is_unresolved),
                place: place(&notes.first()?["position"]),
                notes: notes.iter().filter_map(|note| self.read_public(note)).collect(),
            })
        };
        let (session, path) = (&self.repository.session, format!("{}/discussions", self.api_path));
        if self.is_commit {
            session.optional_pages(&path, read).await
        } else {
            session.pages(&path, "", read).await
        }
    }

    /// A commit gets a discussion if it can, since a plain comment on one has no id and can never be edited.
    async fn post_on_commit(&self, body: &str) -> ClientResult<HostComment> {
        let (session, path) = (&self.repository.session, format!("{}/discussions", self.api_path));
        let discussion = session.send_optional(Method::POST, &path, Some(&json!({ "body": body }))).await?;
        if let Some(discussion) = discussion {
            return self.read(&discussion.body["notes"][0]).ok_or_else(unexpected_response);
        }
        let path = format!("{}/comments", self.api_path);
        let comment = session.write(Method::POST, &path, &json!({ "note": body })).await?;
        let author = users::read(&comment["author"]).ok_or_else(unexpected_response)?;
        Ok(HostComment { id: NO_ID, author, body: body.to_owned(), url: self.page.clone() })
    }

    async fn discussion_with(&self, note: u64) -> ClientResult<Option<Discussion>> {
        let has_it = |discussion: &Discussion| discussion.notes.iter().any(|own| own.id == note);
        Ok(self.discussions().await?.into_iter().find(has_it))
    }
}

/// A thread on a line that was removed has no new line.
fn place(position: &Value) -> Option<String> {
    let path = position["new_path"].as_str().or(position["old_path"].as_str())?;
    Some(position["new_line"].as_u64().map_or_else(|| path.to_owned(), |line| format!("{path}:{line}")))
}

/// A review's summary is a lone comment, and the delivery that requests changes does not carry it. So the latest
/// comment that such a reviewer started in the overview counts as a thread.
pub async fn open_threads(repository: &Repository, number: u64) -> ClientResult<Vec<Thread>> {
    let noteable = Noteable::of(repository, &CommentTarget::PullRequest(number));
    let discussions = noteable.discussions().await?;
    let reviewers =
        repository.session.get_optional(&format!("{}/reviewers?per_page=100", noteable.api_path)).await?;
    let summary_of = |reviewer: &Value| {
        let id = reviewer["user"]["id"].as_i64().filter(|_| reviewer["state"] == "requested_changes")?;
        let in_overview = discussions.iter().filter(|discussion| discussion.place.is_none());
        let started = in_overview.filter_map(|discussion| discussion.notes.first());
        started.filter(|note| note.author.id == id).map(|note| note.id).max()
    };
    let summaries =
        Vec::from_iter(reviewers.iter().filter_map(Value::as_array).flatten().filter_map(summary_of));
    let open = |Discussion { lone, unresolved, place, notes, .. }| {
        let first: &HostComment = notes.first()?;
        let is_open = if lone { summaries.contains(&first.id) } else { unresolved };
        let place = place.unwrap_or_else(|| "the merge request as a whole".to_owned());
        is_open.then_some(Thread { place, remarks: notes })
    };
    Ok(discussions.into_iter().filter_map(open).collect())
}

pub async fn list(repository: &Repository, target: &CommentTarget) -> ClientResult<Vec<HostComment>> {
    let noteable = Noteable::of(repository, target);
    match target {
        CommentTarget::Issue(_) | CommentTarget::PullRequest(_) => {
            let path = format!("{}/notes?order_by=created_at&sort=asc", noteable.api_path);
            let in_conversation =
                |note: &Value| noteable.read_public(note).filter(|_| note["type"] != "DiffNote");
            repository.session.pages(&path, "", in_conversation).await
        }
        CommentTarget::Thread { first, .. } => {
            let notes =
                noteable.discussion_with(*first).await?.map(|thread| thread.notes).unwrap_or_default();
            Ok(notes.into_iter().filter(|note| note.id != *first).collect())
        }
        CommentTarget::Commit(_) => {
            Ok(noteable.discussions().await?.into_iter().flat_map(|discussion| discussion.notes).collect())
        }
    }
}

pub async fn post(repository: &Repository, target: &CommentTarget, body: &str) -> ClientResult<HostComment> {
    let noteable = Noteable::of(repository, target);
    let body = quick_actions::defused(body);
    let rest = match target {
        CommentTarget::Issue(_) | CommentTarget::PullRequest(_) => "notes".to_owned(),
        CommentTarget::Commit(_) => return noteable.post_on_commit(&body).await,
        CommentTarget::Thread { pull_request, first } => {
            let gone =
                || ClientError::permanent(format!("Merge request !{pull_request} has no thread {first}."));
            let thread = noteable.discussion_with(*first).await?.ok_or_else(gone)?;
            format!("discussions/{}/notes", thread.id)
        }
    };
    let path = format!("{}/{rest}", noteable.api_path);
    let written = repository.session.write(Method::POST, &path, &json!({ "body": body })).await?;
    noteable.read(&written).ok_or_else(unexpected_response)
}

pub async fn edit(
    repository: &Repository,
    target: &CommentTarget,
    id: u64,
    body: &str,
) -> ClientResult<Option<HostComment>> {
    let noteable = Noteable::of(repository, target);
    let path = if noteable.is_commit {
        let Some(discussion) = noteable.discussion_with(id).await? else { return Ok(None) };
        format!("{}/discussions/{}/notes/{id}", noteable.api_path, discussion.id)
    } else {
        format!("{}/notes/{id}", noteable.api_path)
    };
    let body = json!({ "body": quick_actions::defused(body) });
    let written = repository.session.change(Method::PUT, &path, &body).await?;
    written.map(|note| noteable.read(&note).ok_or_else(unexpected_response)).transpose()
}

//! What a git host is asked about and what it answers, in the same types for every host.

use std::collections::HashSet;

use crate::domain::git::HostUser;

/// A repository that the credential can see.
#[derive(Debug, Clone)]
pub struct RepositorySummary {
    pub id: i64,
    pub full_name: String,
    pub archived: bool,
}

#[derive(Debug, Clone)]
pub struct Branch {
    pub head_sha: String,
    pub protected: bool,
}

/// A pull request that is to be opened as a draft.
#[derive(Debug, Clone, Copy)]
pub struct Draft<'a> {
    pub branch: &'a str,
    pub base: &'a str,
    pub title: &'a str,
    pub body: &'a str,
}

#[derive(Debug, Clone)]
pub struct Issue {
    pub title: String,
    /// The Markdown as it was typed, with whatever that hides from a reader.
    pub body: String,
    pub author: Option<HostUser>,
    pub open: bool,
    /// Whether only some of the repository's readers may see it.
    pub confidential: bool,
    pub url: String,
}

/// What a comment is attached to. GitLab numbers issues and pull requests apart, so a number alone does not say.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CommentTarget {
    Issue(u64),
    /// The conversation of a pull request.
    PullRequest(u64),
    /// A review thread, identified by its first comment's id. It needs `Features::thread_replies`.
    Thread {
        pull_request: u64,
        first: u64,
    },
    /// It needs `Features::commit_comments`.
    Commit(String),
}

#[derive(Debug, Clone)]
pub struct HostComment {
    pub id: u64,
    pub author: HostUser,
    pub body: String,
    pub url: String,
}

#[derive(Debug, Clone)]
pub struct FailedJob {
    pub id: u64,
    pub name: String,
    /// The first of its steps that failed, if the host says which.
    pub step: Option<String>,
}

/// An unresolved review thread of a pull request.
#[derive(Debug, Clone)]
pub struct Thread {
    /// The file, and the line if it is still there.
    pub place: String,
    /// The thread's comments, oldest first. There is at least one.
    pub remarks: Vec<HostComment>,
}

/// A comment on a line, from a host that lists comments and not threads.
pub(super) struct InlineComment {
    /// A key that all comments of one thread share.
    pub thread: String,
    pub place: String,
    pub resolved: bool,
    pub remark: HostComment,
}

impl Thread {
    /// Groups comments into threads, and leaves out each thread in which any comment is marked as resolved.
    pub(super) fn open_among(mut inline: Vec<InlineComment>) -> Vec<Self> {
        inline.sort_by_key(|comment| comment.remark.id);
        let resolved: HashSet<String> =
            inline.iter().filter(|one| one.resolved).map(|one| one.thread.clone()).collect();
        let mut threads: Vec<(String, Self)> = Vec::new();
        for InlineComment { thread, place, remark, .. } in
            inline.into_iter().filter(|one| !resolved.contains(&one.thread))
        {
            match threads.iter_mut().find(|(known, _)| *known == thread) {
                Some((_, known)) => known.remarks.push(remark),
                None => threads.push((thread, Self { place, remarks: vec![remark] })),
            }
        }
        threads.into_iter().map(|(_, thread)| thread).collect()
    }
}

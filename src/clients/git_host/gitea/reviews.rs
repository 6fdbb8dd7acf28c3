//! The review threads of a pull request on Gitea, which shows the comments on one line as one conversation.

use crate::clients::git_host::Repository;
use crate::clients::git_host::answers::{InlineComment, Thread};
use crate::clients::git_host::github::rest;
use crate::clients::prelude::*;

pub(super) async fn open_threads(repository: &Repository, number: u64) -> ClientResult<Vec<Thread>> {
    let (session, reviews) = (&repository.session, repository.path(format!("/pulls/{number}/reviews")));
    let mut inline = Vec::new();
    for review in session.pages(&reviews, "", submitted_with_comments).await? {
        let comments = session.get(&format!("{reviews}/{review}/comments")).await?;
        inline.extend(comments.as_array().into_iter().flatten().filter_map(read_inline));
    }
    Ok(Thread::open_among(inline))
}

/// Returns the review's id if it counts.
fn submitted_with_comments(review: &Value) -> Option<u64> {
    let counts = review["state"] != "PENDING" && review["dismissed"] != true && review["comments_count"] != 0;
    review["id"].as_u64().filter(|_| counts)
}

fn read_inline(comment: &Value) -> Option<InlineComment> {
    let (place, resolved) = (rest::place(comment, "position"), comment["resolver"].is_object());
    let thread = format!("{place} {}", comment["original_position"]);
    Some(InlineComment { remark: rest::read_comment(comment)?, thread, place, resolved })
}

//! Finding a comment that was posted earlier by its hidden marker.

use super::{CommentTarget, Repository};
use crate::clients::prelude::*;

impl Repository {
    /// The id of the comment that ends with the marker. Anyone can copy a marker, so only the credential's own comments
    /// count.
    pub async fn own_comment(&self, target: &CommentTarget, marker: &str) -> ClientResult<Option<u64>> {
        let mut others = Vec::new();
        for comment in self.comments(target).await? {
            if comment.body.trim_end().ends_with(marker) && !others.contains(&comment.author.id) {
                if self.is_own(&comment.author).await? {
                    return Ok(Some(comment.id));
                }
                others.push(comment.author.id);
            }
        }
        Ok(None)
    }
}

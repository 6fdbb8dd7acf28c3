//! The text that a scheme signs besides the body.

/// What is signed on each side of the body.
#[derive(Default)]
pub(super) struct Frame {
    pub before: String,
    pub after: String,
}

impl Frame {
    pub(super) fn before(before: String) -> Self {
        Self { before, after: String::new() }
    }

    pub(super) fn around<'a>(&'a self, body: &'a [u8]) -> [&'a [u8]; 3] {
        [self.before.as_bytes(), body, self.after.as_bytes()]
    }
}

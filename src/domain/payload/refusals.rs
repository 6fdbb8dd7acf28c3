//! The errors that the readers of bodies share.

use crate::domain::problem::{Code, Problem};
use crate::domain::text::clip;

pub(super) fn unreadable(kind: &str, cause: impl std::fmt::Display) -> Problem {
    Code::InvalidEvent.because(format!("The body could not be read as {kind}: {cause}."))
}

pub(super) fn too_many(most: usize, things: &str) -> Problem {
    Code::PayloadTooLarge.because(format!("The body holds more than {most} {things}."))
}

pub(super) fn broken_xml(cause: impl std::fmt::Display) -> Problem {
    unreadable("XML", clip(&cause.to_string(), 200))
}

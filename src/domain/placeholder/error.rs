//! Why a text could not be rendered.

use std::fmt;

use super::{FilterKind, Path};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RenderError {
    Missing(Path),
    /// The path has a value, but a filter found nothing in it, as `first` does in an empty list.
    Emptied(Path, FilterKind),
    WrongType {
        path: Path,
        filter: FilterKind,
        needs: &'static str,
        given: String,
    },
    /// A program would have read an output of which its step kept only a part.
    Cut(Path),
    TooLong {
        limit: usize,
    },
}

impl std::error::Error for RenderError {}

impl fmt::Display for RenderError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing(path) if path.root == "secrets" => write!(f, "{{{{{path}}}}} has no value"),
            Self::Missing(path) => {
                write!(f, r#"{{{{{path}}}}} has no value; if it is optional, add `| default: "…"`"#)
            }
            Self::Emptied(path, filter) => write!(
                f,
                r#"{{{{{path}}}}} has no value after `{filter}`; if it is optional, add `| default: "…"` at the end"#
            ),
            Self::WrongType { path, filter, needs, given } => {
                write!(f, "`{filter}` needs {needs}, but in {{{{{path}}}}} it was given {given}")
            }
            Self::Cut(path) => write!(
                f,
                "{{{{{path}}}}} was too long for its step to keep whole; if a part will do, add `| truncate: 1000`"
            ),
            Self::TooLong { limit } => match limit / 1024 {
                kilobytes @ ..1024 => write!(f, "the rendered text is over {kilobytes} KB"),
                kilobytes => write!(f, "the rendered text is over {} MB", kilobytes / 1024),
            },
        }
    }
}

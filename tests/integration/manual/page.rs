//! The manual, read as Markdown.

use std::fs;
use std::path::Path;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[derive(Default)]
pub struct Page {
    /// From the root of the project.
    pub path: String,
    pub headings: Vec<String>,
    /// Of links and images.
    pub targets: Vec<String>,
    /// Code within sentences and tables.
    pub spans: Vec<String>,
    pub blocks: Vec<String>,
}

impl Page {
    pub fn all() -> Vec<Self> {
        let files = fs::read_dir(Path::new(ROOT).join("docs")).unwrap();
        let paths = files.map(|file| format!("docs/{}", file.unwrap().file_name().display()));
        let paths = paths
            .filter(|path| path.ends_with(".md"))
            .chain(["README.md", "CHANGELOG.md"].map(str::to_owned));
        paths.map(|path| Self::read(&path)).collect()
    }

    pub fn read(path: &str) -> Self {
        let source = fs::read_to_string(Path::new(ROOT).join(path)).unwrap();
        let mut page = Self { path: path.to_owned(), ..Self::default() };
        // That of the latest heading or block.
        let mut text = String::new();
        for event in Parser::new_ext(&source, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Heading { .. } | Tag::CodeBlock(_)) => text.clear(),
                Event::End(TagEnd::Heading(_)) => page.headings.push(text.clone()),
                Event::End(TagEnd::CodeBlock) => page.blocks.push(text.clone()),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.targets.push(dest_url.to_string());
                }
                Event::Code(span) => {
                    text.push_str(&span);
                    page.spans.push(span.to_string());
                }
                Event::Text(piece) => text.push_str(&piece),
                _ => {}
            }
        }
        page
    }
}

/// Names a page's blocks by some text that they hold.
#[derive(Debug, Clone, Copy)]
pub struct Mark(pub &'static str, pub &'static str);

impl Mark {
    pub fn names(self, page: &Page, block: &str) -> bool {
        page.path == self.0 && block.contains(self.1)
    }

    #[track_caller]
    pub fn blocks(self) -> Vec<String> {
        let page = Page::read(self.0);
        let named = page.blocks.iter().filter(|block| self.names(&page, block));
        let texts = Vec::from_iter(named.cloned());
        assert!(!texts.is_empty(), "{} has no block with `{}`", self.0, self.1);
        texts
    }
}

//! Finds secrets in what a run is about to publish: those that it was given, and credentials of well-known shapes.

mod given;
mod randomness;
mod shapes;

use std::collections::HashSet;
use std::fmt;
use std::ops::Range;

use aho_corasick::AhoCorasick;

pub use self::given::GivenSecret;
use self::given::Needle;
pub use self::shapes::mask_log;
use super::defuse::NO_WIDTH;
use super::redactor::{MASK, find_spelled, mask_ranges, whole_spellings};
use super::secret::Secret;
use super::text::clip;

/// The search ends at this many findings. The last of them is never excused, so nothing passes unread.
const MAX_LEAKS: usize = 100;
/// How much of its line on either side of a secret is compared with the lines that were there before.
const CONTEXT_BYTES: usize = 200;

/// A file of a change, as git stores it. A new file has no `before`, and a deleted one no `after`.
pub struct ChangedFile {
    pub path: String,
    pub before: Vec<u8>,
    pub after: Vec<u8>,
}

/// Where a secret was found. A path has any secret in it masked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Place {
    File {
        path: String,
        line: usize,
    },
    FileName(String),
    /// A text that goes with the change, such as "the description".
    Text {
        name: &'static str,
        line: usize,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum LeakKind {
    /// A secret that the run was given, by its name.
    Given(String),
    /// A credential of a well-known shape, by what it is called.
    Shaped(&'static str),
}

/// One finding. It is shown without its value.
#[derive(Debug, Clone)]
pub struct Leak {
    pub place: Place,
    pub kind: LeakKind,
    /// One line of text. If the repository already holds it, the finding tells nobody anything new and does not count.
    pub unless_known: Option<Secret>,
}

impl fmt::Display for Leak {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Place::File { path, line } => write!(f, "line {line} of {path}"),
            Place::FileName(path) => write!(f, "the name of the file {path}"),
            Place::Text { name, line } => write!(f, "line {line} of {name}"),
        }?;
        match &self.kind {
            LeakKind::Given(name) => write!(f, " holds a secret of this run ({name})"),
            LeakKind::Shaped(name) => write!(f, " holds what looks like {name}"),
        }
    }
}

pub struct SecretFinder {
    needles: Vec<Needle>,
    spellings: AhoCorasick,
    /// For each of `spellings`, the number of the needle that it spells.
    spelled: Vec<usize>,
}

/// A secret in some bytes.
struct Hit {
    kind: LeakKind,
    /// Counts the line feeds before it.
    line: usize,
    value: Vec<u8>,
    /// The line around a given key. Unlike any other value, such a key may stay only on a line that had it before.
    context: Option<Vec<u8>>,
}

/// The findings so far, and what is not to be reported or not again.
#[derive(Default)]
struct Findings {
    leaks: Vec<Leak>,
    known: HashSet<(Vec<u8>, Option<Vec<u8>>)>,
}

impl Findings {
    fn add(&mut self, hits: Vec<Hit>, place: impl Fn(usize) -> Place) {
        for Hit { kind, line, value, context } in hits {
            let room = MAX_LEAKS - self.leaks.len();
            let may_be_known = context.is_none() && room > 1 && !value.contains(&b'\n');
            let unless_known = may_be_known.then(|| Secret::new(String::from_utf8_lossy(&value)));
            if room > 0 && self.known.insert((value, context)) {
                self.leaks.push(Leak { place: place(line + 1), kind, unless_known });
            }
        }
    }
}

impl SecretFinder {
    pub fn new(given: &[GivenSecret]) -> Self {
        let needles = Vec::from_iter(given.iter().flat_map(GivenSecret::needles));
        let (mut patterns, mut spelled) = (Vec::new(), Vec::new());
        for (number, needle) in needles.iter().enumerate() {
            patterns.extend(whole_spellings(&needle.text));
            spelled.resize(patterns.len(), number);
        }
        let spellings =
            AhoCorasick::new(patterns).expect("secrets are far below the matcher's two gigabytes");
        Self { needles, spellings, spelled }
    }

    /// What a change adds. What any of its files held before has at most been moved.
    pub fn in_change(&self, files: &[ChangedFile]) -> Vec<Leak> {
        let mut findings = Findings::default();
        let after = Vec::from_iter(files.iter().map(|file| self.hits(&file.after)));
        if after.iter().any(|hits| !hits.is_empty()) {
            let before = files.iter().flat_map(|file| self.hits(&file.before));
            findings.known.extend(before.map(|hit| (hit.value, hit.context)));
        }
        for (file, hits) in files.iter().zip(after) {
            let path = || clip(&self.mask_text(&file.path), 200).replace(char::is_control, " ");
            if file.before.is_empty() {
                findings.add(self.hits(file.path.as_bytes()), |_| Place::FileName(path()));
            }
            findings.add(hits, |line| Place::File { path: path(), line });
        }
        findings.leaks
    }

    /// What a title, a message or a description holds. `name` is what a refusal calls the text.
    pub fn in_text(&self, name: &'static str, text: &str) -> Vec<Leak> {
        let mut findings = Findings::default();
        findings.add(self.hits(text.replace(NO_WIDTH, "").as_bytes()), |line| Place::Text { name, line });
        findings.leaks
    }

    /// Puts a mask in place of each given secret, and of each credential of a well-known shape that is no example.
    pub fn mask(&self, bytes: &[u8]) -> Vec<u8> {
        mask_ranges(bytes, self.ranges(bytes))
    }

    /// Masks only the given secrets, so that a patch still fits a file that has a sample credential.
    pub fn mask_given(&self, bytes: &[u8]) -> Vec<u8> {
        mask_ranges(bytes, self.given_in(bytes).map(|(_, range)| range).collect())
    }

    /// Like `mask`, for a text whose values may have been escaped for Markdown.
    pub fn mask_text(&self, text: &str) -> String {
        let kept = text.char_indices().filter(|(_, c)| *c != NO_WIDTH);
        let origins = Vec::from_iter(kept.flat_map(|(at, c)| at..at + c.len_utf8()));
        let found = self.ranges(text.replace(NO_WIDTH, "").as_bytes());
        let ranges = found.into_iter().map(|found| origins[found.start]..origins[found.end - 1] + 1);
        let masked = mask_ranges(text.as_bytes(), ranges.collect());
        // After an exclamation mark, the mask's bracket would open an image.
        String::from_utf8_lossy(&masked).replace(&format!("!{MASK}"), &format!("!{NO_WIDTH}{MASK}"))
    }

    fn ranges(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let shaped = shapes::find(bytes).filter(|found| !found.is_example).map(|found| found.range);
        self.given_in(bytes).map(|(_, range)| range).chain(shaped).collect()
    }

    fn given_in(&self, bytes: &[u8]) -> impl Iterator<Item = (&Needle, Range<usize>)> {
        let searched = if self.needles.is_empty() { &bytes[..0] } else { bytes };
        find_spelled(&self.spellings, searched)
            .map(move |(pattern, range)| (&self.needles[self.spelled[pattern]], range))
    }

    /// The first place of each secret. Given secrets come first, since their names say more than a shape does.
    fn hits(&self, bytes: &[u8]) -> Vec<Hit> {
        let (mut given, mut seen) = (Vec::new(), HashSet::new());
        for (needle, range) in self.given_in(bytes) {
            let context = needle.is_key.then(|| line_around(bytes, &range));
            if seen.insert((needle.text.as_bytes(), context)) {
                let (kind, value) = (LeakKind::Given(needle.name.clone()), needle.text.clone().into_bytes());
                given.push((range.start, Hit { kind, line: 0, value, context: context.map(<[u8]>::to_vec) }));
            }
        }
        let mut hits = numbered(bytes, given);
        // Without NUL, text in UTF-16 reads as ASCII.
        let narrowed =
            bytes.contains(&0).then(|| Vec::from_iter(bytes.iter().copied().filter(|byte| *byte != 0)));
        for text in [bytes].into_iter().chain(narrowed.as_deref()) {
            let shaped = shapes::find(text).filter(|found| !found.is_example).map(|found| {
                let (kind, value) = (LeakKind::Shaped(found.name), found.value.to_vec());
                (found.range.start, Hit { kind, line: 0, value, context: None })
            });
            hits.extend(numbered(text, shaped.collect()));
        }
        hits
    }
}

/// Gives each hit the line of its offset, in one pass over the bytes.
fn numbered(bytes: &[u8], mut hits: Vec<(usize, Hit)>) -> Vec<Hit> {
    hits.sort_by_key(|(start, _)| *start);
    let (mut line, mut counted) = (0, 0);
    let number = |(start, hit): (usize, Hit)| {
        line += bytes[counted..start].iter().filter(|byte| **byte == b'\n').count();
        counted = start;
        Hit { line, ..hit }
    };
    hits.into_iter().map(number).collect()
}

fn line_around<'a>(bytes: &'a [u8], found: &Range<usize>) -> &'a [u8] {
    let is_inside = |byte: &&u8| **byte != b'\n';
    let before = bytes[..found.start].iter().rev().take(CONTEXT_BYTES).take_while(is_inside).count();
    let after = bytes[found.end..].iter().take(CONTEXT_BYTES).take_while(is_inside).count();
    bytes[found.start - before..found.end + after].trim_ascii()
}

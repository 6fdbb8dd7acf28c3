//! The direction of imports among the modules of `domain/`.

use std::collections::{BTreeMap, BTreeSet};

use super::{MENTIONS, Mention, assert_none};

/// Top row first. A listed module imports only from rows below its own. Every other module is below them all.
const ROWS: [&[&str]; 4] = [
    &["bulk"],
    &["audit", "launch", "overtaking", "resume", "selection", "status", "status_comment"],
    &["sources"],
    &["events", "guards", "steps"],
];

/// For each module, the siblings that it imports, each with a mention that shows it.
type Graph = BTreeMap<String, BTreeMap<String, String>>;

/// Returns the two sibling modules that a mention inside `domain/` connects, as paths below `domain`. They are where
/// the file's path and the named path part. A module and its own children are not siblings.
fn siblings(mention: &Mention) -> Option<(String, String)> {
    let from = mention.file.strip_prefix("domain/")?.trim_end_matches(".rs").trim_end_matches("/mod");
    let from = Vec::from_iter(from.split('/'));
    let to = Vec::from_iter(mention.path.strip_prefix("crate::domain::")?.split("::"));
    let depth = from.iter().zip(&to).position(|(from, to)| from != to)?;
    Some((from[..=depth].join("/"), to[..=depth].join("/")))
}

fn graph(mentions: &[Mention]) -> Graph {
    let mut graph = Graph::new();
    for mention in mentions {
        if let Some((from, to)) = siblings(mention) {
            graph.entry(from).or_default().insert(to, format!("src/{} names {}", mention.file, mention.path));
        }
    }
    graph
}

/// Returns a shortest circle, as the modules along it with the first repeated at the end.
fn shortest_circle(graph: &Graph) -> Option<Vec<&str>> {
    let mut walks = Vec::from_iter(graph.keys().map(|start| vec![start.as_str()]));
    let mut reached = BTreeSet::new();
    while !walks.is_empty() {
        for walk in std::mem::take(&mut walks) {
            for next in graph.get(walk[walk.len() - 1]).into_iter().flat_map(BTreeMap::keys) {
                let longer = [&walk[..], &[next.as_str()]].concat();
                if next == walk[0] {
                    return Some(longer);
                }
                if reached.insert((walk[0], next)) {
                    walks.push(longer);
                }
            }
        }
    }
    None
}

#[test]
fn a_domain_module_imports_only_from_rows_below_its_own() {
    let row = |module: &str| ROWS.iter().position(|row| row.contains(&module));
    assert_none(|mention| {
        siblings(mention).is_some_and(|(from, to)| {
            row(&to).is_some_and(|target| row(&from).is_none_or(|origin| origin >= target))
        })
    });
}

#[test]
fn the_domain_has_no_import_circle() {
    let graph = graph(&MENTIONS);
    assert!(graph.get("sources").is_some_and(|imports| imports.contains_key("text")), "domain/ was not read");
    if let Some(circle) = shortest_circle(&graph) {
        let imports = Vec::from_iter(circle.windows(2).map(|pair| graph[pair[0]][pair[1]].as_str()));
        panic!("import circle: {}\n{}", circle.join(" -> "), imports.join("\n"));
    }
}

#[test]
fn a_circle_is_found_between_folders_and_inside_one() {
    let circle = |imports: &[(&str, &str)]| {
        let mention = |(file, path): &(&str, &str)| Mention {
            file: format!("domain/{file}.rs"),
            layer: "domain".to_owned(),
            path: format!("crate::domain::{path}"),
        };
        let graph = graph(&Vec::from_iter(imports.iter().map(mention)));
        shortest_circle(&graph).map(|circle| circle.join(" -> "))
    };
    assert_eq!(circle(&[("a/x", "b::B"), ("b", "c::y::Y"), ("c/mod", "a")]).unwrap(), "a -> b -> c -> a");
    assert_eq!(circle(&[("a/x", "a::y::Y"), ("a/y", "a::x::X")]).unwrap(), "a/x -> a/y -> a/x");
    assert_eq!(circle(&[("a/mod", "a::x::X"), ("a/x", "a::A"), ("a/x", "b::B")]), None);
}

use super::*;

fn tidied<D: Dialect>(typed: &[&str]) -> Result<Patterns<D>, String> {
    let mut patterns = Patterns::<D>::of(typed);
    patterns.tidy("f").map(|()| patterns).map_err(|invalid| invalid.message)
}

/// Checks a list as it is saved, and as it is read if it was stored just as it was typed.
#[track_caller]
fn check<D: Dialect>(typed: &[&str], selected: &[&str], passed_over: &[&str]) {
    for patterns in [tidied::<D>(typed).unwrap(), Patterns::<D>::of(typed)] {
        let selects = |name: &str| patterns.selects_branch(name, Some("trunk"));
        selected.iter().for_each(|name| assert!(selects(name), "{typed:?} misses {name}"));
        passed_over.iter().for_each(|name| assert!(!selects(name), "{typed:?} takes {name}"));
        assert_eq!(patterns.doubts(), [""; 0], "{typed:?}");
    }
    let once = tidied::<D>(typed).unwrap();
    let again = tidied::<D>(&Vec::from_iter(once.list().iter().map(String::as_str))).unwrap();
    assert_eq!(once.list(), again.list());
}

#[test]
fn a_list_of_branches_is_read_however_it_is_written() {
    let lists: [&[&str]; 14] = [
        &["main & develop"],
        &["main develop"],
        &["{main,develop}"],
        &["{main", "develop}"],
        &["{main, develop}"],
        &["main,develop"],
        &[" main ,, develop, "],
        &["main|develop"],
        &["(main|develop)"],
        &["main or develop"],
        &["[main", "develop]"],
        &[r#"["main","develop"]"#],
        &["- 'main'\n- “develop”"],
        &["refs/heads/main", "origin/develop"],
    ];
    for typed in lists {
        check::<dialects::Branches>(typed, &["main", "develop"], &["or", "mainline", "m", "Main"]);
    }
}

#[test]
fn wildcards_mean_what_they_do_in_shells_and_in_workflow_filters() {
    let check = check::<dialects::Branches>;
    check(&["release/*"], &["release/1.2"], &["release/1/2"]);
    check(&["release/**"], &["release/1/2"], &["release"]);
    check(&["release/"], &["release/1/2"], &["release"]);
    check(&["release**"], &["release-1/2"], &["x"]);
    check(&["release/[0-9]*"], &["release/1", "release/24.04-lts"], &["release/x", "release/1/2"]);
    check(&["v[12].[0-9]+.[0-9]+"], &["v1.10.1"], &["v3.0.0", "v1x0.0"]);
    check(&["v[!0]", "x[[:digit:]]"], &["v1", "x7"], &["v0", "v/", "xa"]);
    check(&["v?.x", "fixe?s"], &["v1.x", "fixs", "fixes"], &["v10.x"]);
    check(&["{feature,fix}/{a*,b}"], &["fix/ab", "feature/b"], &["fix/c"]);
    check(&["c++"], &["c++"], &["c", "cc"]);
    check(&["{$default,next}"], &["trunk", "next"], &["$default"]);
    check(&["$default-branch"], &["trunk"], &["main"]);
    check(&["**", "! release/*", "release/lts"], &["main", "release/lts"], &["release/1"]);
    check(&["** !{wip,tmp}/**"], &["main"], &["wip/a", "tmp/b/c"]);
}

#[test]
fn a_pattern_still_matches_its_own_text() {
    check::<dialects::Branches>(
        &["a,b", "fix{1}", "origin/x", "p|q"],
        &["a,b", "fix{1}", "origin/x", "p|q"],
        &[],
    );
    let types = ["Order Created", "[FIRING] *", "a, b", "why?"];
    check::<dialects::EventTypes>(&types, &["order created", "[FIRING] disk", "a, b", "why?"], &["Order"]);
}

#[test]
fn workflows_repositories_and_types_have_their_short_forms() {
    let files = [".github/workflows/ci.yml", ".gitea/workflows/ci.yml", "ci.yml@refs/heads/main"];
    let forms = [
        "ci.yml",
        "./.github/workflows/ci.yml",
        "/.github/workflows/ci.yml",
        "workflows/ci.yml",
        r".github\workflows\ci.yml",
        "https://github.com/acme/shop/actions/workflows/ci.yml?query=x",
        "ci.y?ml",
        "c*",
        "lint.yml ci.yml",
        "**/ci.yml",
    ];
    for typed in forms {
        check::<dialects::Workflows>(&[typed], &files, &[".github/workflows/nightly-ci.yml"]);
    }
    check::<dialects::Workflows>(
        &[".github/workflows", "!docs.yml"],
        &files,
        &[".github/workflows/docs.yml"],
    );
    for typed in [
        "shop",
        "ACME/Shop",
        "https://github.com/acme/shop.git",
        "git@github.com:acme/shop.git",
        "acme/{shop,x}",
    ] {
        check::<dialects::Repositories>(&[typed], &["acme/shop"], &["acme/shopping"]);
    }
    for typed in ["invoice.{paid,voided}", "invoice.paid invoice.voided", "\"Invoice.paid\", invoice.v*"] {
        check::<dialects::EventTypes>(&[typed], &["invoice.paid", "invoice.voided"], &["invoice.sent"]);
    }
}

#[test]
fn a_repository_in_a_subgroup_is_named_by_its_whole_path() {
    let check = check::<dialects::Repositories>;
    for typed in [
        "acme/web/shop",
        "gitlab.com/acme/web/shop",
        "example.com/acme/web/shop",
        "git@git.example.com:acme/web/shop.git",
        "https://git.example.com/acme/web/shop/-/issues/4",
        "https://gitlab.com/groups/acme/web/-/issues",
    ] {
        check(&[typed], &["acme/web/shop"], &["acme/web", "acme/shop"]);
    }
    check(&["https://github.com/acme/shop/anything"], &["acme/shop"], &[]);
    check(
        &["acme.io/web/*", "!acme.io/web/old"],
        &["acme.io/web/shop"],
        &["acme.io/web/old", "acme.io/api/shop"],
    );
    let pasted = tidied::<dialects::Repositories>(&["https://gitlab.com/acme.io/web/shop"]).unwrap();
    assert!(pasted.selects("acme.io/web/shop"));
}

#[test]
fn what_can_never_match_is_refused_with_what_was_meant() {
    for (typed, advice) in [
        ("^main$", "Did you mean `main`?"),
        ("^(main|develop)$", "Did you mean `(main|develop)`?"),
        ("release/.*", "Did you mean `release/*`?"),
        (r"v\d+", "Did you mean `v[0-9]+`?"),
        ("refs/tags/v*", "names a tag"),
        ("HEAD", "`$default`"),
        ("v[9-0]", "low to high"),
        ("release/[0-9", "can match no branch"),
        ("{{branch}}", "placeholder"),
        ("!main", "write `**, !main`"),
        ("main !", "followed by what it excludes"),
        (" , ", "at least one"),
        ("{a,b}{a,b}{a,b}{a,b}{a,b}{a,b}", "more than 50"),
    ] {
        let refusal = tidied::<dialects::Branches>(&[typed]).unwrap_err();
        assert!(refusal.contains(advice), "{typed}: {refusal}");
    }
    for (typed, meant) in [
        ("CI", "`ci.yml`"),
        ("Build and test", "`build-and-test.yml`"),
        (".github/ci.yml", "workflows/ci.yml`"),
    ] {
        let refusal = tidied::<dialects::Workflows>(&[typed]).unwrap_err();
        assert!(refusal.contains(meant), "{typed}: {refusal}");
    }
}

#[test]
fn a_pattern_that_a_later_one_undoes_is_doubted() {
    for typed in [["!wip/*", "**"], ["release/*", "!release/**"]] {
        assert!(BranchPatterns::of(&typed).doubts()[0].contains("has no effect"), "{typed:?}");
    }
    assert_eq!(BranchPatterns::of(&["**", "!*"]).doubts(), [""; 0]);
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config {
        cases: 200,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn any_stored_pattern_matches_its_text_with_the_stars_filled(pattern in r#"[aé][aé0*?/,|{}()\[\]\\"+^$. !-]{0,12}"#) {
        let (pattern, name) = (pattern.trim(), pattern.trim().replace('*', "x"));
        let (branches, types) = (BranchPatterns::of(&[pattern]), TypePatterns::of(&[pattern]));
        proptest::prop_assert!(branches.selects(&name) && types.selects(&name));
        proptest::prop_assert!(branches.doubts().len() <= pattern.len());
    }
}

//! What each spelling of a placeholder renders, and what is refused.

use sluicegate::domain::placeholder::{FilterKind, Path};

use super::*;

fn order() -> Value {
    let text = r#"{
        "Full Name": "Zoë Ångström", "a.b[0]": 1, "x}} | \"y\"": 2, "*": "star", "hero:today": 3,
        "price": " +0199.00 ", "zero": 0, "no": false, "none": null, "blank": " ", "empty": [],
        "id": 7615917337495251231, "tags": ["a", "B", null], "grouped": "1,299.00", "braces": "{{branch}}",
        "labels": [{"name": "bug"}, {"id": 2}, {"name": "deploy"}], "line": {"sku": "only"},
        "orders": [{"lines": [{"sku": "x"}, {"sku": "y"}]}, {"lines": []}, {"lines": [{"sku": "z"}]}]
    }"#;
    text.parse().unwrap()
}

#[test]
fn paths_and_filters_give_what_people_expect() {
    for (typed, expected) in [
        ("{{ branch }} {{payload.tags.1}} {{today}}", "main B 1970-01-01"),
        ("{{payload.braces}} {{payload.braces | lower}}", "{{branch}} {{branch}}"),
        (r#"{{payload["Full Name"]}}"#, "Zoë Ångström"),
        ("{{payload['Full Name']}}|{{payload[ “Full Name” ]}}", "Zoë Ångström|Zoë Ångström"),
        ("{{trigger.payload.[‘Full Name’] | upper}}", "ZOË ÅNGSTRÖM"),
        (r#"{{payload["a.b[0]"]}} {{payload['x}} | "y"']}} {{payload["*"]}}"#, "1 2 star"),
        (r#"{{payload["hero:today"]}} hero:today"#, "3 1970-01-01"),
        ("{{payload.labels[0].name}} {{payload.labels[*].name}}", r#"bug ["bug","deploy"]"#),
        (r#"{{payload.labels.*.name | join: " + "}}"#, "bug + deploy"),
        (r#"{{payload.orders.*.lines.*.sku|join:"\n"}}"#, "x\ny\nz"),
        ("{{payload.line.*.sku | join}} {{payload.line.* | count}}", "only 1"),
        ("{{payload.tags | upper | join}}", "A, B"),
        ("{{payload.tags | count}} {{payload.line | count}} {{payload.none | count}}", "3 1 0"),
        ("{{payload.labels.0.name | first}} {{payload.labels.0.name | last}}", "bug bug"),
        ("{{payload.labels.*.name | first}} {{payload.labels.*.name | last}}", "bug deploy"),
        (r#"{{payload.gone.name | default: "nobody"}}"#, "nobody"),
        ("{{payload.none | default: 1}}{{payload.blank | default: 2}}{{payload.empty | default: 3}}", "123"),
        ("{{payload.zero | default: 1}} {{payload.no | default: true}}", "0 false"),
        (r#"{{payload.gone | upper | default: "a"}}{{payload.gone | default: "a" | UPPER}}"#, "aA"),
        (r#"{{payload.empty | first | default: "}}"}} {{payload.blank | number | default: 0}}"#, "}} 0"),
        ("{{payload.price | number}} {{payload.id | number}}", "199.00 7615917337495251231"),
        (r#"{{payload["Full Name"] | truncate: 5}} {{payload.id | truncate: 4, ""}}"#, "Zoë … 7615"),
        ("{{branch | truncate: 4}}", "main"),
        (
            "{{branch | json}} {{payload.none | json}} {{payload.gone | default: {} | json}}",
            r#""main" null {}"#,
        ),
    ] {
        assert_eq!(render(typed, &order(), Escaping::Text).as_deref(), Ok(expected), "{typed}");
    }
}

#[test]
fn one_instant_reads_alike_however_a_sender_writes_it() {
    let date = |filter: &str, at: Value| {
        render(&format!("{{{{payload.at | {filter}}}}}"), &json!({ "at": at }), Escaping::Text)
    };
    for at in [
        json!("2026-07-01T22:30:00Z"),
        json!(" 2026-07-01T18:30:00.250-04:00 "),
        json!("2026-07-01 22:30:00"),
        json!("2026-07-01 22:30:00 UTC"),
        json!("2026-07-02 00:30:00 +0200 CEST"),
        json!("Wed, 01 Jul 2026 22:30:00 GMT"),
        json!("1 Jul 2026 18:30:00 -0400"),
        json!(1_782_945_000),
        json!(1_782_945_000_250_u64),
        json!("1782945000.000200"),
        json!("1782945000000000000"),
    ] {
        let local = date(r#"date: "%d.%m.%Y %H:%M %Z", "Europe/Berlin""#, at.clone());
        assert_eq!(local.as_deref(), Ok("02.07.2026 00:30 CEST"), "{at}");
    }
    for (filter, at, expected) in [
        ("date", json!(1_782_945_000), "2026-07-01T22:30:00Z"),
        ("date: 'america/new york'", json!(1_782_945_000), "2026-07-01T18:30:00-04:00"),
        (r#"date: "+05:30", "%H:%M""#, json!(1_782_945_000), "04:00"),
        (r#"date: "%s""#, json!("2026-07-01T22:30:00Z"), "1782945000"),
        (r#"date: "%A %-d", "America/Los_Angeles""#, json!("2026-07-01"), "Wednesday 1"),
    ] {
        assert_eq!(date(filter, at).as_deref(), Ok(expected), "{filter}");
    }
    for at in [json!("07/01/2026"), json!("20260701223000"), json!(true), json!([1])] {
        assert!(date("date", at).unwrap_err().contains("needs a time"));
    }
}

#[test]
fn only_a_whole_json_placeholder_becomes_the_value() {
    let payload = order();
    for (typed, expected) in [
        ("{{payload | json}}", payload.clone()),
        ("{{ payload.id | json }}", payload["id"].clone()),
        ("{{payload.labels.*.name | json}}", json!(["bug", "deploy"])),
        ("{{payload.tags | count | json}}", json!(3)),
        ("{{payload.gone | default: null | json}}", Value::Null),
        ("{{payload.zero}}", json!("0")),
        ("{{payload.zero | number}}", json!("0")),
        ("n={{payload.zero | json}}", json!("n=0")),
        ("{{payload.empty | json | json}}", json!("[]")),
    ] {
        let text: Text = typed.parse().unwrap();
        assert_eq!(in_scope(&payload, |scope| text.render_json(scope)), Ok(expected), "{typed}");
    }
}

#[test]
fn a_value_that_does_not_fit_is_named_with_its_fix() {
    for (typed, said) in [
        ("{{payload.gone | upper}}", "{{payload.gone}} has no value; if it is optional, add `| default:"),
        ("{{payload.gone | json}}", "has no value"),
        ("{{payload.none.*.name}}", "has no value"),
        ("{{payload.empty | last}}", "has no value after `last`"),
        ("{{payload.grouped | number | default: 0}}", r#"it was given "1,299.00""#),
        ("{{payload.line | join}}", "`join` needs a list, but in {{payload.line}} it was given an object"),
        ("{{payload.zero | count}}", "`count` needs a list"),
    ] {
        let error = render(typed, &order(), Escaping::Text).unwrap_err();
        assert!(error.contains(said), "{typed}: {error}");
    }
}

#[test]
fn a_misspelt_placeholder_is_refused_with_its_cause() {
    let (many, swelling) = (format!("{{{{a{}}}}}", "|json".repeat(11)), "{{a|json}}".repeat(2000));
    for (typed, said) in [
        ("{{a", "never closed"),
        ("{{}}", "not a dotted path"),
        ("{{a..b}}", "not a dotted path"),
        ("{{a[b]}}", "not a dotted path"),
        ("{{a + 1}}", "not a dotted path"),
        ("{{payload.Full Name}}", r#"payload["Full Name"]"#),
        ("{{a | upcase}}", "has no filter called `upcase`; there are default, number"),
        ("{{a | }}", "needs a filter"),
        ("{{a | default}}", r#"write it as `default: "none"`"#),
        ("{{a | default: nobody}}", r#"write it as `default: "none"`"#),
        (r#"{{a | default("x")}}"#, r#"write it as `default: "none"`"#),
        (r#"{{a | default: "x}}"#, "quote that is never closed"),
        ("{{a | upper: 1}}", "misuses `upper`"),
        ("{{a | truncate: 0}}", "write it as `truncate: 80`"),
        (r#"{{a | truncate: 2, "..."}}"#, "misuses `truncate`"),
        (r#"{{a | date: "%F", "Berlin"}}"#, "did you mean Europe/Berlin?"),
        (r#"{{a | date: "YYYY-MM-DD"}}"#, "%Y-%m-%d"),
        (r#"{{a | date: "%Y %"}}"#, "as a format"),
        ("{{secrets.TOKEN | upper}}", "filters a secret"),
        (r#"{{secrets["TOKEN"] | json}}"#, "filters a secret"),
        ("{{secrets.*}}", "must have a name after secrets"),
        (many.as_str(), "more than 10 filters"),
        (swelling.as_str(), "at most 20000 characters"),
    ] {
        let error = typed.parse::<Text>().unwrap_err();
        assert!(error.contains(said), "{error}");
    }
}

#[test]
fn each_placeholder_has_one_stored_spelling() {
    let stored = |typed: &str| typed.parse::<Text>().unwrap().to_string();
    assert_eq!(stored("{{ a['b'][0][*]['c d']|JOIN:'; ' }}"), r#"{{a.b.0.*["c d"] | join: "; "}}"#);
    assert_eq!(
        stored("@[Sum](hero:step/a1.summary) on hero:today: hero:trigger/payload.id."),
        "{{steps.a1.summary}} on {{today}}: {{payload.id}}."
    );
    assert_eq!(Path::of_root("payload").child("a.b").child("c").to_string(), r#"payload["a.b"].c"#);
    for filter in FilterKind::ALL {
        let typed = format!("{{{{a | {}}}}}", filter.example());
        assert_eq!(stored(&typed), typed);
    }
}

#[test]
fn a_value_is_escaped_after_its_filters_and_cut_only_for_people_and_models() {
    let payload = json!({ "a": "x/y?z\r\n»<\"", "long": "é".repeat(300_000), "many": vec![0; 200_000] });
    for (typed, landing, expected) in [
        ("/{{payload.a | upper}}", Escaping::Url, "/X%2FY%3FZ%0D%0A%C2%BB%3C%22"),
        ("{{payload.a}}", Escaping::Header, "x/y?z  »<\""),
        ("{{payload.a}}", Escaping::Prompt, "«x/y?z\n\"<\"»"),
        (r#"{{payload.b | default: "<&>"}}"#, Escaping::Xml, "&lt;&amp;&gt;"),
        (
            r#"a;Mr {{payload.b | default: "x;y"}};"{{branch}}";1,5"#,
            Escaping::Csv,
            r#"a;"Mr x;y";"main";1,5"#,
        ),
    ] {
        assert_eq!(render(typed, &payload, landing).as_deref(), Ok(expected));
    }
    for landing in [Escaping::Text, Escaping::Header, Escaping::Xml, Escaping::Csv] {
        assert!(render("{{payload.long}}", &payload, landing).unwrap() == text(&payload["long"]));
    }
    let for_people = render("{{payload.long}}", &payload, Escaping::Prose).unwrap();
    assert_eq!((for_people.chars().count(), for_people.ends_with('…')), (32_000, true));
    let swollen = format!(r#"{{{{payload.many | join: "{}"}}}}"#, "x".repeat(10_000));
    assert_eq!(render(&swollen, &payload, Escaping::Text).unwrap_err(), "the rendered text is over 32 MB");
}

#[test]
fn invisible_characters_reach_no_model() {
    let typed = "Fix\u{e0072}\u{e006d} the \u{202e}lo\u{200b}gin 👩\u{200d}💻";
    assert_eq!(Escaping::Fenced.escape(typed.to_owned()), "«Fix the login 👩\u{200d}💻»");
}

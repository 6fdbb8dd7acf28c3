use serde_json::json;

use super::*;
use crate::domain::clause::ValueFault;
use crate::domain::time::Timestamp;

fn evaluate(condition: &Value, payload: &Value) -> Evaluation {
    let keys = json!({ "branch": "main" });
    Condition::parse(condition).unwrap().evaluate(&Scope::of_occurrence(
        &keys,
        payload,
        Timestamp::from_seconds(0),
    ))
}

/// Both values are JSON text, so that numbers keep their spelling.
fn compare(found: &str, op: &str, expected: &str) -> Clause {
    let [found, expected] = [found, expected].map(|text| text.parse::<Value>().unwrap());
    evaluate(&json!({ "pointer": "/a", "op": op, "value": expected }), &json!({ "a": found }))
        .clauses
        .remove(0)
}

fn refusal(condition: Value) -> String {
    Condition::parse(&condition).and_then(|condition| condition.check()).unwrap_err().to_string()
}

#[test]
fn each_operator_tells_a_match_from_a_miss() {
    for (op, expected, hit, miss) in [
        (" IS ", r#"" main ""#, r#""main""#, r#""Main""#),
        ("is", r#""5""#, "5.0", r#""05""#),
        ("is", r#""True""#, "true", "false"),
        ("is_not", r#""a""#, r#""b""#, r#""a""#),
        ("contains", r#""bug""#, r#""debug""#, r#"["debug"]"#),
        ("not_contains", r#""bug""#, r#"["docs"]"#, r#"["bug"]"#),
        ("starts_with", r#""a""#, r#""ab""#, r#""ba""#),
        ("ends_with", r#""a""#, r#""ba""#, r#""ab""#),
        ("glob", r#""a*b*ba""#, r#""a/.b/ba""#, r#""aba""#),
        ("matches_regex", r#""a|b.*""#, r#""b\nc""#, r#""ab""#),
        ("in", r#"[1, "b"]"#, "1.0", r#""1""#),
        ("in", r#""1, b,""#, "1", r#""""#),
        ("eq", "7615917337495251231", "7615917337495251231.0", "7615917337495251232"),
        ("eq", r#"{"a": [1], "b": 0}"#, r#"{"b": -0, "a": [1.0]}"#, r#"{"a": [1]}"#),
        ("eq", "null", "null", "0"),
        ("neq", "1", "2", "10e-1"),
        ("gt", r#""99999999999999999999998""#, "99999999999999999999999", "99999999999999999999998"),
        ("gte", "0.5", "5e-1", "0.05"),
        ("lt", "-2", "-10", "-1.5"),
        ("lte", "0", "-0.1", "1e-400"),
        (
            "before",
            r#""2026-03-01T10:00:00Z""#,
            r#""2026-03-01T10:30:00+01:00""#,
            r#""2026-03-01T10:00:00Z""#,
        ),
        ("after", r#""2026-03-01""#, r#""2026-03-02""#, r#""2026-03-01T23:00:00Z""#),
        ("on_or_before", r#""2026-03-01""#, r#""2026-03-01T23:00:00Z""#, r#""2026-03-02""#),
        ("on_or_after", r#""2026-03-01""#, r#""2026-03-01""#, r#""2026-02-28T23:59:59Z""#),
        ("exists", "true", "false", "null"),
        ("is_empty", r#""""#, r#"" ""#, "false"),
        ("is_not_empty", "null", "0", "[]"),
        ("is_checked", "null", "true", "false"),
        ("is_unchecked", "null", "false", "true"),
    ] {
        assert!(compare(hit, op, expected).holds, "{hit} {op} {expected}");
        assert!(!compare(miss, op, expected).holds, "{miss} {op} {expected}");
    }
}

#[test]
fn a_missing_value_passes_only_is_empty() {
    for op in Op::ALL {
        let value = [json!("1"), json!("2026-03-01"), Value::Null]
            .into_iter()
            .find(|value| op.accept(Some(value)).is_ok());
        let evaluation = evaluate(&json!({ "path": "payload.a", "op": op, "value": value }), &json!({}));
        assert_eq!(evaluation.holds, *op == Op::IsEmpty, "{op}");
        assert!(evaluation.clauses[0].found.contains("missing"));
    }
}

#[test]
fn a_wrong_type_fails_even_negative_operators_and_is_named() {
    for (found, op, expected, said) in [
        (r#""5""#, "eq", "5", r#""5", which is not a number"#),
        (r#""5""#, "neq", "6", r#""5", which is not a number"#),
        (r#""five""#, "gt", "1", r#""five", which is not a number"#),
        ("null", "is_not", "1", "null, which is not text, a number, true or false"),
        ("true", "is_not", r#""yes""#, "true, which is not text"),
        (r#"[{"n":1}]"#, "not_contains", "1", r#"[{"n":1}], which is not text or a list of plain values"#),
        ("0", "is_unchecked", "null", "0, which is not true or false"),
        (r#""soon""#, "before", r#""2026-03-01""#, r#""soon", which is not a date or time"#),
    ] {
        let clause = compare(found, op, expected);
        assert_eq!((clause.holds, clause.found.as_str()), (false, said));
    }
}

#[test]
fn every_spelling_is_stored_in_one_form() {
    let leaf = json!({ "pointer": "/a/b", "op": "eq", "value": 7_615_917_337_495_251_231_u64 });
    let typed = json!({ "pointer": " a.b ", "op": "EQ", "value": leaf["value"] });
    for spelled in [
        typed,
        json!([leaf]),
        json!({ "conditions": [leaf] }),
        json!({ "conjunction": "AND", "predicates": [leaf] }),
    ] {
        let condition: Condition = serde_json::from_str(&spelled.to_string()).unwrap();
        assert_eq!(serde_json::to_string(&condition).unwrap(), json!({ "and": [leaf] }).to_string());
    }
}

#[test]
fn the_trace_holds_only_failures_that_mattered() {
    let condition = json!([
        { "or": [{ "pointer": "/n", "op": "gt", "value": "3" }, { "pointer": "/a~1b", "op": "is_checked" }] },
        { "path": "branch", "op": "is", "value": "dev" },
    ]);
    let evaluation = evaluate(&condition, &json!({ "n": 1, "a/b": true }));
    let failed: Vec<_> =
        evaluation.clauses.iter().filter(|clause| !clause.holds).map(Clause::to_string).collect();
    assert!(!evaluation.holds);
    assert_eq!(failed, [r#"branch: expected is "dev", found "main""#]);
    assert_eq!(evaluate(&condition, &json!({})).clauses.len(), 3);
    assert!(evaluate(&json!({ "or": [] }), &json!({})).holds);

    let condition = Condition::parse(&condition).unwrap();
    assert_eq!(condition.describe(), r#"(/n is over 3 or /a~1b is true) and branch is "dev""#);
    assert_eq!(
        condition.paths().iter().map(Path::to_string).collect::<Vec<_>>(),
        ["payload.n", r#"payload["a/b"]"#, "branch"]
    );
}

#[test]
fn the_value_kind_compares_rendered_text() {
    let long = format!("{}end", "x".repeat(40_000));
    let payload = json!({ "n": "10", "limit": 9, "none": null, "pattern": "(", "long": long });
    for (left, op, right, holds) in [
        ("on {{branch}}", "is", "on main", true),
        ("@[Count](hero:trigger/payload.n)", "gt", "{{payload.limit}}", true),
        ("{{branch}}", "lt", "5", false),
        ("{{payload.gone}}", "is_empty", "", true),
        ("{{payload.gone}}", "is_not", "a", false),
        ("a", "is_not", "{{payload.gone}}", false),
        ("a", "contains", "{{payload.none}}", false),
        ("(", "matches_regex", "{{payload.pattern}}", false),
        ("{{payload.long}}", "not_contains", "end", false),
    ] {
        let spelled = json!({ "kind": "value", "predicates": [{ "left": left, "op": op, "right": right }] });
        let stored = Value::from(Condition::parse(&spelled).unwrap());
        assert_eq!(evaluate(&stored, &payload).holds, holds, "{left} {op} {right}");
    }
}

#[test]
fn refusals_point_at_the_cause() {
    let leaf = |op: &str, value: Value| json!({ "path": "a", "op": op, "value": value });
    let fine = leaf("is", json!(1));
    for (condition, start) in [
        (json!({ "kind": "rowFilter", "predicate": [] }), "group: is required"),
        (
            json!({ "kind": "fields", "predicates": [fine] }),
            "predicates: each comparison of a `fields` condition",
        ),
        (json!({ "and": [], "or": [] }), "or: does not belong here"),
        (json!({ "or": [fine, []] }), "or[1]: an inner group"),
        (json!({ "path": "a", "op": "is", "valeu": 1 }), "valeu: does not belong here"),
        (json!({ "path": "a", "op": "is" }), "value: is needs a value"),
        (json!({ "pointer": "/a~b", "op": "exists" }), "pointer: `/a~b` has a stray ~"),
        (json!({ "left": "a", "op": "eq", "right": "a" }), "op: eq needs a typed value"),
        (leaf("like", json!(1)), "op: `like` is not one of"),
        (leaf("exists", json!(false)), "value: exists takes no value"),
        (leaf("gt", json!("ten")), "value: gt needs a number"),
        (leaf("contains", json!(" ")), "value: contains needs some text"),
        (leaf("is", json!("x".repeat(MAX_VALUE_BYTES))), "value: must be at most 8 KB"),
        (leaf("matches_regex", json!("a)|(b")), "and[0].value: is not a usable regular expression: unopened"),
        (
            leaf("matches_regex", json!("(a{999}){999}")),
            "and[0].value: is not a usable regular expression: it is too",
        ),
        (json!([[[[[[fine]]]]]]), "[0][0][0][0][0]: groups may be nested at most 5"),
        (json!(vec![&fine; MAX_COMPARISONS + 1]), "[50]: a condition may have at most 50"),
    ] {
        let refusal = refusal(condition);
        assert!(refusal.starts_with(start), "{refusal}");
    }
}

#[test]
fn a_pointer_may_be_dotted_or_the_whole_body() {
    let body = json!({ "a": [{ "b.c": 1 }] });
    let get = |typed: &str| typed.parse::<Pointer>().map(|pointer| pointer.get(&body));
    assert_eq!(get("a.0"), Ok(Some(&body["a"][0])));
    assert_eq!(get("/a/0/b.c"), Ok(Some(&json!(1))));
    assert_eq!(get("/"), Ok(Some(&body)));
    for typed in ["", "a/b", "a[b]", "a..b", "/a\0"] {
        assert!(get(typed).is_err(), "{typed}");
    }
}

#[test]
fn text_is_read_as_the_number_flag_or_time_that_it_spells() {
    for (found, op, expected, holds) in [
        (r#""199.00""#, "gt", "100", true),
        (r#""9""#, "gt", r#""10""#, false),
        (r#"" +1.5e2 ""#, "gte", r#"" 150 ""#, true),
        (r#""−.5""#, "lt", "0", true),
        (r#""9007199254740993""#, "gt", "9007199254740992", true),
        (r#""on""#, "is_checked", "null", true),
        (r#"" True ""#, "is_checked", "null", true),
        (r#""0""#, "is_checked", "null", false),
        (r#""No""#, "is_unchecked", "null", true),
        ("1782945000", "after", r#""2026-06-30""#, true),
        (r#""1782945000000""#, "before", r#""2026-07-01T22:30:01Z""#, true),
        (r#""Wed, 01 Jul 2026 22:30:00 GMT""#, "on_or_before", r#""2026-06-30""#, false),
        (r#""20260701""#, "after", r#""2026-06-30""#, true),
    ] {
        let clause = compare(found, op, expected);
        assert_eq!((clause.holds, clause.fault), (holds, None), "{found} {op} {expected}");
    }
    let numbers = ["1,299.00", "1,5", "NaN", "Infinity", "0x10", "", "$5", "1 000", "1e", "--1", "."];
    let unfit = numbers.into_iter().flat_map(|text| [(json!(text), "gt", "1"), (json!(text), "lte", "1")]);
    let others = [
        (json!(true), "gt", "0"),
        (json!("maybe"), "is_unchecked", "null"),
        (json!(2026), "before", r#""2026-03-01""#),
    ];
    for (found, op, expected) in unfit.chain(others) {
        assert_eq!(
            compare(&found.to_string(), op, expected).fault,
            Some(ValueFault::WrongType),
            "{found} {op}"
        );
    }
}

#[test]
fn a_star_asks_for_any_item_and_a_negative_operator_for_none() {
    use ValueFault::{Missing, WrongType};
    let some = json!([{ "n": "a" }, { "n": null }, {}, { "n": "b" }]);
    for (list, op, value, result) in [
        (&some, "is", json!("b"), Ok(true)),
        (&some, "in", json!("c, a"), Ok(true)),
        (&some, "is", json!("c"), Ok(false)),
        (&some, "is_not", json!("b"), Ok(false)),
        (&some, "is_not", json!("c"), Ok(true)),
        (&some, "not_contains", json!("a"), Ok(false)),
        (&some, "neq", json!("c"), Ok(true)),
        (&some, "exists", Value::Null, Ok(true)),
        (&some, "is_empty", Value::Null, Ok(true)),
        (&some, "is_not_empty", Value::Null, Ok(false)),
        (&some, "gt", json!(1), Err(WrongType)),
        (&json!([{ "n": "x" }, { "n": "2" }]), "gt", json!(1), Ok(true)),
        (&json!([{ "n": "x" }, { "n": "2" }]), "is_not_empty", Value::Null, Ok(true)),
        (&json!([{ "n": "a" }, { "n": { "b": 1 } }]), "is_not", json!("b"), Err(WrongType)),
        (&json!([]), "is", json!("a"), Ok(false)),
        (&json!([]), "is_not", json!("a"), Ok(true)),
        (&json!([]), "exists", Value::Null, Ok(false)),
        (&json!([]), "is_empty", Value::Null, Ok(true)),
        (&json!([]), "is_not_empty", Value::Null, Ok(false)),
        (&json!([{}]), "is", json!("a"), Err(Missing)),
        (&json!([{}]), "is_not", json!("a"), Ok(true)),
        (&json!({ "n": "a" }), "is", json!("a"), Ok(true)),
        (&json!({ "*": { "n": "a" }, "n": "b" }), "is", json!("b"), Ok(false)),
        (&json!("a"), "is_not", json!("b"), Err(WrongType)),
        (&Value::Null, "is_not", json!("b"), Err(WrongType)),
        (&Value::Null, "is_empty", Value::Null, Ok(true)),
    ] {
        for (key, place) in [("path", "payload.list.*.n"), ("pointer", "/list/*/n"), ("pointer", "list[*].n")]
        {
            let comparison = json!({ key: place, "op": op, "value": value });
            let clause = evaluate(&comparison, &json!({ "list": list })).clauses.remove(0);
            assert_eq!(clause.fault.map_or(Ok(clause.holds), Err), result, "{list} {comparison}");
        }
    }
}

#[test]
fn the_trace_and_the_work_are_bounded_for_a_long_list() {
    let payload = json!({ "a": [{ "n": Vec::from_iter(0..5000) }, {}] });
    let clause = |op: &str, value: Value| {
        evaluate(&json!({ "path": "payload.a.*.n.*", "op": op, "value": value }), &payload).clauses.remove(0)
    };
    let found = clause("is", json!(4999)).found;
    assert!(
        found.starts_with("0, 1, 2") && found.ends_with("more, among them 4999 (it is missing from 1 item)")
    );
    let beyond = clause("in", json!(vec!["x"; 1000]));
    assert_eq!(
        (beyond.holds, &*beyond.found),
        (false, "5000 items, of which this test can look at only 1000")
    );
}

#[test]
fn a_predicate_takes_filters_and_stars() {
    let payload = json!({ "tags": ["Bug", "deploy"], "total": "12.50", "limit": " 9 " });
    for (left, op, right, holds) in [
        ("{{payload.tags | count}}", "gte", "2", true),
        ("{{payload.tags | first | lower}}", "is", "bug", true),
        ("{{payload.tags.*}}", "is", "deploy", true),
        ("{{payload.tags.*}}", "is_not", "deploy", false),
        ("{{payload.total}}", "gt", "{{payload.limit}}", true),
        ("{{payload.gone | default: 0}}", "lt", "1", true),
        ("{{payload.gone | lower}}", "is_empty", "", true),
        ("{{payload.tags | number}}", "is_not", "1", false),
    ] {
        let stored =
            Value::from(Condition::parse(&json!({ "left": left, "op": op, "right": right })).unwrap());
        assert_eq!(evaluate(&stored, &payload).holds, holds, "{left} {op} {right}");
    }
}

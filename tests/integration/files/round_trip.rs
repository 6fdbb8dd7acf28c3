//! What is exported comes back the same, however it has been saved since.

use regex::Regex;

use super::*;

/// The demo's company, as soon as its last automation is made.
fn company(database: &Database) -> BTreeMap<String, String> {
    let scratch = TempDir::new().unwrap();
    let mut demo = Running::spawn(command(database).arg("demo").env("TMPDIR", scratch.path()));
    demo.printed_after("Filling a throw-away");
    let data = fs::read_dir(scratch.path()).unwrap().next().unwrap().unwrap().path();
    let out = TempDir::new().unwrap();
    eventually("the demo's company", || {
        let mut export = command(database);
        export.env_remove("SLUICEGATE_DATABASE_URL").env("SLUICEGATE_DATA_DIR", &data);
        let output = export.args(["export", "--overwrite"]).arg(out.path()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Some(files_in(out.path()))
            .filter(|files| files["automations.yaml"].contains("Triage failures on main"))
    })
}

fn schema_of(files: &BTreeMap<String, String>) -> jsonschema::Validator {
    jsonschema::validator_for(&serde_json::from_str(&files["sluicegate.schema.json"]).unwrap()).unwrap()
}

fn parsed(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

#[test]
fn the_demos_company_comes_back_the_same_from_an_empty_instance() {
    let database = Database::create();
    let (first, mut shell) = (company(&database), Shell::new(&database));
    let (schema, variable) = (schema_of(&first), Regex::new(r"env: (\w+)").unwrap());
    let mut all = String::new();
    for (name, text) in first.iter().filter(|(name, _)| name.ends_with(".yaml")) {
        let faults: Vec<_> = schema.iter_errors(&parsed(text)).map(|fault| fault.to_string()).collect();
        assert_eq!(faults, [""; 0], "{name}");
        shell.write(&format!("company/{name}"), text);
        all.push_str(text);
    }
    assert_says(
        &all,
        &["trigger.slack", "template_webhook.call", "hook:", "mailbox: Billing inbox", "cron:", "rules:"],
    );
    assert_eq!(Regex::new(r"\b[a-z]{2,4}_[0-9a-f]{14}|whsec_|trgsec_").unwrap().find(&all), None);
    for found in variable.captures_iter(&all) {
        shell.set(&found[1], &format!("the-value-of-{}", &found[1]));
    }

    assert!(!shell.ok("apply company").contains("the-value-of"));
    assert_eq!(shell.export(), first);
    let audited = database.rows("audit");
    assert_eq!(shell.ok("apply company --prune"), "Nothing changed.\n");
    shell.variables.clear();
    assert_eq!(shell.ok("plan company --prune"), "Nothing would change.\n");
    assert_eq!(database.rows("audit"), audited);

    let resaved: [fn(&str) -> Vec<u8>; 4] = [
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| {
            format!("---\n# A comment.\n{}...\n", text.replace("\n  - name:", "\n  # Another.\n  - name:"))
                .into()
        },
        // JSON is YAML too, with everything quoted.
        |text| format!("{:#}", parsed(text)).replace("\n  ", "\n\t").into(),
        |text| "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect(),
    ];
    for (index, resave) in resaved.into_iter().enumerate() {
        for (name, text) in first.iter().filter(|(name, _)| name.ends_with(".yaml")) {
            shell.write(&format!("company/{name}"), resave(text));
        }
        assert_eq!(shell.ok("plan company --prune"), "Nothing would change.\n", "{index}");
    }
}

#[test]
fn the_manuals_example_applies_and_fits_the_schema_and_mistakes_do_not() {
    let database = Database::create();
    let (shell, example) =
        (Shell::new(&database), examples(include_str!("../../../docs/configuration-files.md")));
    shell.apply(&example);
    assert_eq!(shell.apply(&example), "Nothing changed.\n");

    let schema = schema_of(&shell.export());
    assert!(schema.is_valid(&parsed(&example)));
    for (right, wrong) in [
        ("cooldownMinutes:", "cooldown:"),
        ("branchPatterns:", "branches:"),
        ("kind: slack.message", "kind: slack"),
        ("channel:", "room:"),
        ("op: is", "op: equals"),
        ("{env: ALERTMANAGER_TOKEN}", "hunter2"),
        ("schedules:", "crons:"),
    ] {
        let mistaken = example.replacen(right, wrong, 1);
        assert!(!schema.is_valid(&parsed(&mistaken)), "{wrong}");
        shell.write("gate.yaml", mistaken);
        assert_says(&shell.fails("plan gate.yaml"), &["gate.yaml:"]);
    }
}

#[test]
fn a_models_cache_prices_come_back_and_a_misspelled_one_is_refused() {
    let database = Database::create();
    let shell = Shell::new(&database);
    let file = "settings:
  - key: ai.prices
    value:
      gpt-4.1-2025-04-14: {input: 2, output: 8, cacheRead: 0.5, cacheWrite: $2.50}
      plain: {input: 1, output: 5}
";

    shell.apply(file);

    let exported = parsed(&shell.export()["settings.yaml"]);
    let prices = json!({
        "gpt-4.1-2025-04-14": { "input": 2, "output": 8, "cacheRead": 0.5, "cacheWrite": 2.5 },
        "plain": { "input": 1, "output": 5 },
    });
    assert_eq!(exported["settings"], json!([{ "key": "ai.prices", "value": prices }]));
    assert_eq!(shell.apply(file), "Nothing changed.\n");
    shell.write("gate.yaml", file.replace("cacheRead", "cache_read"));
    assert_says(&shell.fails("plan gate.yaml"), &["gate.yaml:", "cache_read", "cacheRead"]);
}

#[test]
fn what_is_inactive_changed_or_shadowed_comes_back_too() {
    let first = {
        let app = TestApp::start();
        let repository = app.repository();
        let template = app.template(json!({ "name": "record-event" }));
        app.on_failure(&repository, json!({ "name": "Global", "runBudget": { "toolCalls": 3 } }));
        app.on_failure(&repository, json!({ "name": "A: #own", "templateId": template, "condition": [] }));
        let service = app.service(json!({}));
        app.trigger(
            &service,
            json!({ "source": "github", "filter": { "events": ["push"] }, "template": "Two\nlines\n\n" }),
        );
        app.webhook(RECORD_EVENT);
        for (path, change) in [
            (format!("workflow-templates/{RECORD_EVENT}"), json!({ "description": "Changed." })),
            (format!("workflow-templates/{template}"), json!({ "active": false })),
            (format!("connections/{}", repository.id), json!({ "active": false })),
            (format!("teams/{}", app.cast.team), json!({ "active": false })),
        ] {
            app.admin().patch(&format!("/api/v1/{path}"), change).is(200);
        }
        let shell = Shell::new(&app.database);
        let first = shell.export();
        assert_eq!(shell.ok("apply exported --prune"), "Nothing changed.\n");
        first
    };
    let database = Database::create();
    let shell = Shell::new(&database);
    first.iter().for_each(|(name, text)| shell.write(&format!("first/{name}"), text));
    shell.ok("apply first");
    assert_eq!(shell.export(), first);
}

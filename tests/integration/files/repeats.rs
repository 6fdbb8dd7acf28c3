//! A repeat in the files.

use super::*;

const TEMPLATE: &str = "\
templates:
  - name: Poll
    steps:
      - id: again
        kind: control.repeat
        maxRepeats: 5
        until: {path: steps.look.body.state, op: is, value: ready}
        steps:
          - {id: look, kind: http, method: GET, url: 'https://example.com/state'}
";

#[test]
fn it_is_exported_as_it_was_applied_and_the_schema_knows_its_steps() {
    let database = Database::create();
    let shell = Shell::new(&database);
    shell.apply(TEMPLATE);

    let files = shell.export();
    let exported = &files["templates.yaml"];
    assert_says(exported, &["maxRepeats: 5", "until:", "id: look"]);
    assert_eq!(shell.apply(exported), "Nothing changed.\n");
    let schema: Value = serde_json::from_str(&files["sluicegate.schema.json"]).unwrap();
    let is_valid =
        |text: &str| jsonschema::is_valid(&schema, &serde_saphyr::from_str::<Value>(text).unwrap());
    assert!(is_valid(exported) && is_valid(&TEMPLATE.replace(": 5", ": '{{inputs.most}}'")));
    assert!(
        !is_valid(&TEMPLATE.replace("kind: http", "kind: nope"))
            && !is_valid(&TEMPLATE.replace("until", "till"))
    );
}

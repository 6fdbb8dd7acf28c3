//! A template's failure handling in the files.

use super::*;

const TEMPLATE: &str = "\
templates:
  - name: Charge
    steps:
      - id: charge
        kind: http
        url: https://example.com/charge
        acceptStatuses: [409]
        continueOnError: true
";
const ON_FAILURE: &str = "    onFailure:
      - id: tell
        kind: note
        text: '{{failure.step}}: {{failure.error}}'
";

#[test]
fn it_is_exported_as_it_was_applied_and_removed_when_it_is_left_out() {
    let database = Database::create();
    let shell = Shell::new(&database);
    shell.apply(&format!("{TEMPLATE}{ON_FAILURE}"));

    let files = shell.export();
    let exported = &files["templates.yaml"];
    assert_says(exported, &["acceptStatuses:", "continueOnError: true", "onFailure:", "{{failure.error}}"]);
    assert_eq!(shell.apply(exported), "Nothing changed.\n");
    let schema: Value = serde_json::from_str(&files["sluicegate.schema.json"]).unwrap();
    let is_valid =
        |text: &str| jsonschema::is_valid(&schema, &serde_saphyr::from_str::<Value>(text).unwrap());
    assert!(is_valid(exported));
    assert!(
        !is_valid(&exported.replace("409", "99")) && !is_valid(&exported.replace("kind: note", "kind: nope"))
    );

    shell.write("gate.yaml", format!("{TEMPLATE}{}", ON_FAILURE.replace("failure.step", "failure.name")));
    assert_says(&shell.fails("apply gate.yaml"), &["onFailure[0]", "use step or error"]);
    shell.apply(TEMPLATE);
    assert!(!shell.export()["templates.yaml"].contains("onFailure"));
}

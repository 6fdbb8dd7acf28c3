//! A list in the files.

use super::*;

const TEMPLATE: &str = "\
templates:
  - name: Reserve
    steps:
      - id: lines
        kind: control.each
        items: payload.orders.*.lines
        steps:
          - {id: reserve, kind: http, url: 'https://example.com/stock/{{item.sku}}'}
";

#[test]
fn it_is_exported_as_it_was_applied_and_the_schema_knows_its_steps() {
    let database = Database::create();
    let shell = Shell::new(&database);
    shell.apply(TEMPLATE);

    let files = shell.export();
    let exported = &files["templates.yaml"];
    assert_says(exported, &["payload.orders.*.lines", "id: reserve"]);
    assert_eq!(shell.apply(exported), "Nothing changed.\n");
    assert_eq!(
        shell.apply(&TEMPLATE.replace("payload.orders.*.lines", "'{{payload.orders.*.lines}}'")),
        "Nothing changed.\n"
    );
    let schema: Value = serde_json::from_str(&files["sluicegate.schema.json"]).unwrap();
    let is_valid =
        |text: &str| jsonschema::is_valid(&schema, &serde_saphyr::from_str::<Value>(text).unwrap());
    assert!(is_valid(exported));
    assert!(
        !is_valid(&TEMPLATE.replace("kind: http", "kind: nope"))
            && !is_valid(&TEMPLATE.replace("items:", "list:"))
    );
}

//! The tables that hold what runs have changed in their checkouts.

diesel::table! {
    run_changes (id) {
        id -> Text,
        run_id -> Text,
        number -> Integer,
        stamp -> Text,
        base_commit -> Text,
        tree -> Text,
        summary -> Text,
        secret -> Binary,
        bytes -> BigInt,
    }
}

diesel::table! {
    run_change_parts (run_id, change_id, kind, number) {
        run_id -> Text,
        change_id -> Text,
        kind -> Text,
        number -> Integer,
        content -> Binary,
    }
}

//! The table of the secrets that runs were given.

use super::record::runs;

diesel::table! {
    run_secrets (run_id) {
        run_id -> Text,
        secrets -> Binary,
    }
}

diesel::allow_tables_to_appear_in_same_query!(run_secrets, runs);

//! The tables that keep one save from undoing another.

diesel::table! {
    revisions (subject) {
        subject -> Text,
        revision -> Integer,
        parts -> Text,
    }
}

diesel::table! {
    /// The column of the audit log that ties an entry to a revision of the configuration.
    #[sql_name = "audit"]
    audit_revisions (id) {
        id -> Text,
        entity_id -> Text,
        revision -> Nullable<Integer>,
    }
}

diesel::table! {
    submissions (digest) {
        digest -> Text,
        destination -> Nullable<Text>,
        created_at -> BigInt,
    }
}

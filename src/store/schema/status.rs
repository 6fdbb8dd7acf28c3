//! The table of the comments that tell an asker how their request stands.

diesel::table! {
    status_comments (id) {
        id -> Text,
        decision_id -> Text,
        run_id -> Nullable<Text>,
        team_id -> Nullable<Text>,
        line -> Text,
        place -> Text,
        is_diagnosis -> Bool,
        refusal -> Nullable<Text>,
        note -> Nullable<Text>,
        comment -> Nullable<Text>,
        written -> Nullable<Text>,
        revision -> BigInt,
        seen -> Text,
        is_watched -> Bool,
        due_at -> BigInt,
        blocks_line -> Bool,
        fence -> BigInt,
        failing_since -> Nullable<BigInt>,
        error -> Nullable<Text>,
        updated_at -> BigInt,
    }
}

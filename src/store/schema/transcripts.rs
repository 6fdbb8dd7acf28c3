//! The table that holds what agents did.

diesel::table! {
    transcript_turns (run_id, number) {
        run_id -> Text,
        number -> Integer,
        position -> Integer,
        attempt -> Integer,
        began_at -> BigInt,
        revision -> Integer,
        is_answering -> Bool,
        bytes -> Integer,
        turns -> BigInt,
        input_tokens -> BigInt,
        output_tokens -> BigInt,
        cost -> BigInt,
        cost_unknown -> Bool,
        content -> Text,
    }
}

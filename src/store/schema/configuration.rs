//! The tables that people edit.

diesel::table! {
    config_stamp (id) {
        id -> Integer,
        stamp -> BigInt,
    }
}

diesel::table! {
    organizations (id) {
        id -> Text,
        name -> Text,
        monthly_budget -> Nullable<BigInt>,
        created_at -> BigInt,
    }
}

diesel::table! {
    teams (id) {
        id -> Text,
        organization_id -> Text,
        name -> Text,
        active -> Bool,
        created_at -> BigInt,
    }
}

diesel::table! {
    users (id) {
        id -> Text,
        email -> Text,
        password_hash -> Text,
        admin -> Bool,
        created_at -> BigInt,
    }
}

diesel::table! {
    memberships (team_id, user_id) {
        team_id -> Text,
        user_id -> Text,
        role -> Text,
    }
}

diesel::table! {
    connections (id) {
        id -> Text,
        team_id -> Text,
        host -> Text,
        full_name -> Text,
        url -> Text,
        owner_key -> Text,
        host_repository_id -> Nullable<BigInt>,
        app_repository_id -> Nullable<BigInt>,
        active -> Bool,
        created_at -> BigInt,
        installation -> Nullable<Text>,
    }
}

diesel::table! {
    shares (connection_id, team_id) {
        connection_id -> Text,
        team_id -> Text,
    }
}

diesel::table! {
    settings (key, scope) {
        key -> Text,
        scope -> Text,
        value -> Text,
    }
}

diesel::table! {
    templates (id) {
        id -> Text,
        team_id -> Nullable<Text>,
        name -> Text,
        description -> Text,
        active -> Bool,
        active_version -> Integer,
        created_at -> BigInt,
    }
}

diesel::table! {
    template_versions (template_id, version) {
        template_id -> Text,
        version -> Integer,
        input_schema -> Nullable<Text>,
        steps -> Text,
        created_by -> Text,
        created_at -> BigInt,
    }
}

diesel::table! {
    workspaces (id) {
        id -> Text,
        name -> Text,
        created_at -> BigInt,
    }
}

diesel::table! {
    services (id) {
        id -> Text,
        team_id -> Text,
        name -> Text,
        allowed_workspaces -> Text,
        max_concurrent_jobs -> Nullable<Integer>,
        is_default -> Bool,
        created_at -> BigInt,
    }
}

diesel::table! {
    automations (id) {
        id -> Text,
        name -> Text,
        enabled -> Bool,
        revision -> Integer,
        connection_id -> Nullable<Text>,
        team_id -> Nullable<Text>,
        target_connection_id -> Nullable<Text>,
        repository_patterns -> Nullable<Text>,
        whens -> Text,
        condition -> Nullable<Text>,
        template_id -> Text,
        inputs -> Text,
        limits -> Text,
        service_id -> Nullable<Text>,
        workspace -> Nullable<Text>,
        prompt -> Nullable<Text>,
        created_at -> BigInt,
        updated_at -> BigInt,
        failure_stop -> Nullable<Text>,
    }
}

diesel::table! {
    endpoints (id) {
        id -> Text,
        kind -> Text,
        address -> Text,
        name -> Text,
        enabled -> Bool,
        team_id -> Nullable<Text>,
        connection_id -> Nullable<Text>,
        automation_id -> Nullable<Text>,
        spec -> Nullable<Text>,
        secret -> Nullable<Binary>,
        previous_secret -> Nullable<Binary>,
        previous_until -> Nullable<BigInt>,
        older_secrets -> Nullable<Text>,
        signature_required -> Bool,
        #[sql_name = "door"]
        ingress -> Text,
        created_at -> BigInt,
        handshake_until -> Nullable<BigInt>,
    }
}

diesel::table! {
    pauses (scope) {
        scope -> Text,
        paused_by -> Text,
        created_at -> BigInt,
    }
}

diesel::table! {
    commands (id) {
        id -> Text,
        name -> Text,
        registration -> Text,
        secrets -> Text,
        team_ids -> Text,
        created_at -> BigInt,
    }
}

diesel::table! {
    integrations (kind) {
        kind -> Text,
        config -> Text,
        secret -> Nullable<Binary>,
        updated_at -> BigInt,
    }
}

diesel::table! {
    team_secrets (id) {
        id -> Text,
        team_id -> Text,
        name -> Text,
        origin -> Text,
        secret -> Binary,
        updated_at -> BigInt,
    }
}

diesel::table! {
    alert_destinations (team_id) {
        team_id -> Text,
        kind -> Text,
        label -> Text,
        target -> Binary,
    }
}

diesel::table! {
    callback_endpoints (id) {
        id -> Text,
        team_id -> Text,
        name -> Text,
        url -> Text,
        enabled -> Bool,
        accept_template_webhook_launches -> Bool,
        secret -> Binary,
        previous_secret -> Nullable<Binary>,
        previous_until -> Nullable<BigInt>,
        older_secrets -> Nullable<Text>,
        created_at -> BigInt,
    }
}

diesel::table! {
    tokens (id) {
        id -> Text,
        kind -> Text,
        user_id -> Nullable<Text>,
        name -> Text,
        hash -> Text,
        created_at -> BigInt,
        expires_at -> Nullable<BigInt>,
    }
}

diesel::allow_tables_to_appear_in_same_query!(templates, template_versions);

diesel::table! {
    git_hosts (id) {
        id -> Text,
        host -> Text,
        kind -> Text,
        url -> Text,
        api_url -> Text,
        app_id -> Nullable<Text>,
        secret -> Binary,
        updated_at -> BigInt,
    }
}

diesel::table! {
    accounts (id) {
        id -> Text,
        user_id -> Text,
        host -> Text,
        number -> BigInt,
        login -> Text,
    }
}

diesel::table! {
    host_permissions (connection_id, account_id) {
        connection_id -> Text,
        account_id -> Text,
        permission -> Text,
    }
}

diesel::table! {
    mailboxes (id) {
        id -> Text,
        name -> Text,
        account -> Text,
        secret -> Binary,
        team_ids -> Text,
        created_at -> BigInt,
    }
}

diesel::table! {
    mailbox_tokens (mailbox_id) {
        mailbox_id -> Text,
        refresh -> Binary,
        access -> Nullable<Binary>,
        expires_at -> BigInt,
    }
}

diesel::table! {
    identity_providers (issuer) {
        issuer -> Text,
        config -> Text,
        secret -> Nullable<Binary>,
    }
}

diesel::table! {
    identities (user_id) {
        user_id -> Text,
        subject -> Text,
        group_names -> Text,
        loans -> Text,
        signed_in_at -> BigInt,
    }
}

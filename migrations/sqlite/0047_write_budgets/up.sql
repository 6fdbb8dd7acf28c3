-- An automation stores a budget of external writes only if a person chose it, since the default depends on its template.
-- A stored 10 was the default, unless the audit log shows that the automation has had another number.
UPDATE automations SET limits = REPLACE(limits, '"externalWrites":10,', '"externalWrites":null,')
WHERE id NOT IN (
    SELECT entity_id FROM audit
    WHERE action = 'update'
        AND REPLACE(detail, '"externalWrites":10,', '') LIKE '%"externalWrites":%');

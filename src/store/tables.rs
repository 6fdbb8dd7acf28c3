//! The tables as the database itself lists them, and their rows untyped. What is built on this needs no edit
//! when a migration adds a table or a column.

use anyhow::{Context, bail};
use diesel::backend::Backend;
use diesel::connection::DefaultLoadingMode;
use diesel::deserialize::{self, FromSql, QueryableByName};
use diesel::pg::{Pg, PgRowByRowLoadingMode};
use diesel::row::{self, Field, NamedRow};
use diesel::sql_types::{BigInt, Binary, Bool, Integer, Nullable, Text};
use diesel::sqlite::{Sqlite, SqliteType};
use diesel::{QueryResult, RunQueryDsl, sql_query};

use super::Conn;
use super::conn::on;

/// Diesel's own table, which says what the others look like.
const MIGRATIONS: &str = "__diesel_schema_migrations";

/// The type of a column's values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ColumnType {
    Boolean,
    Integer,
    Text,
    Bytes,
}

/// One untyped value of a row. A boolean is 0 or 1, as in SQLite.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cell {
    Null,
    Integer(i64),
    Text(String),
    Bytes(Vec<u8>),
}

/// A column, as the database describes it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    pub kind: ColumnType,
}

/// A table, as the database describes it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Table {
    pub name: String,
    /// Sorted by name, so that both databases give one order.
    pub columns: Vec<Column>,
}

struct UntypedRow(Vec<Cell>);

impl UntypedRow {
    fn of<'a, DB: Backend>(
        row: &impl NamedRow<'a, DB>,
        cell: impl Fn(DB::RawValue<'_>) -> deserialize::Result<Cell>,
    ) -> deserialize::Result<Self> {
        let fields = (0..row.field_count()).filter_map(|index| row::Row::get(row, index));
        fields.map(|field| field.value().map_or(Ok(Cell::Null), &cell)).collect::<Result<_, _>>().map(Self)
    }
}

impl QueryableByName<Sqlite> for UntypedRow {
    fn build<'a>(row: &impl NamedRow<'a, Sqlite>) -> deserialize::Result<Self> {
        Self::of::<Sqlite>(row, |mut value| match value.value_type() {
            Some(SqliteType::Long) => Ok(Cell::Integer(value.read_long())),
            Some(SqliteType::Text) => FromSql::<Text, Sqlite>::from_sql(value).map(Cell::Text),
            Some(SqliteType::Binary) => Ok(Cell::Bytes(value.read_blob().to_vec())),
            other => Err(format!("a value is of the type {other:?}").into()),
        })
    }
}

impl QueryableByName<Pg> for UntypedRow {
    fn build<'a>(row: &impl NamedRow<'a, Pg>) -> deserialize::Result<Self> {
        // The numbers of PostgreSQL's built-in types never change.
        Self::of::<Pg>(row, |value| match value.get_oid().get() {
            16 => <bool as FromSql<Bool, Pg>>::from_sql(value).map(|yes| Cell::Integer(yes.into())),
            17 => FromSql::<Binary, Pg>::from_sql(value).map(Cell::Bytes),
            20 => FromSql::<BigInt, Pg>::from_sql(value).map(Cell::Integer),
            23 => <i32 as FromSql<Integer, Pg>>::from_sql(value).map(|number| Cell::Integer(number.into())),
            19 | 25 | 1043 => FromSql::<Text, Pg>::from_sql(value).map(Cell::Text),
            other => Err(format!("a value is of type number {other}").into()),
        })
    }
}

pub(super) fn select(conn: &mut Conn, sql: &str) -> QueryResult<Vec<Vec<Cell>>> {
    Ok(on!(conn, |conn| sql_query(sql).load::<UntypedRow>(conn))?.into_iter().map(|row| row.0).collect())
}

/// Runs a query whose rows are `N` columns of text.
fn texts<const N: usize>(conn: &mut Conn, sql: &str) -> anyhow::Result<Vec<[String; N]>> {
    let text = |cell| if let Cell::Text(text) = cell { Some(text) } else { None };
    let row = |cells: Vec<Cell>| Vec::from_iter(cells.into_iter().filter_map(text)).try_into().ok();
    select(conn, sql)?
        .into_iter()
        .map(|cells| row(cells).context("a table's description is not text"))
        .collect()
}

/// Runs `pieces` with a placeholder for each cell between them.
pub(super) fn execute(
    conn: &mut Conn,
    pieces: impl IntoIterator<Item = (String, ColumnType, Cell)>,
    end: &str,
) -> anyhow::Result<usize> {
    let is_numbered = matches!(conn, Conn::Postgres(_));
    Ok(on!(conn, |conn| {
        let mut query = sql_query("").into_boxed();
        for (number, (before, kind, cell)) in (1..).zip(pieces) {
            query = query.sql(if is_numbered { format!("{before}${number}") } else { before + "?" });
            query = match (kind, cell) {
                (ColumnType::Boolean, Cell::Integer(number)) => query.bind::<Bool, _>(number != 0),
                (ColumnType::Integer, Cell::Integer(number)) => query.bind::<BigInt, _>(number),
                (ColumnType::Text, Cell::Text(text)) => query.bind::<Text, _>(text),
                (ColumnType::Bytes, Cell::Bytes(bytes)) => query.bind::<Binary, _>(bytes),
                (ColumnType::Boolean, Cell::Null) => query.bind::<Nullable<Bool>, _>(None::<bool>),
                (ColumnType::Integer, Cell::Null) => query.bind::<Nullable<BigInt>, _>(None::<i64>),
                (ColumnType::Text, Cell::Null) => query.bind::<Nullable<Text>, _>(None::<String>),
                (ColumnType::Bytes, Cell::Null) => query.bind::<Nullable<Binary>, _>(None::<Vec<u8>>),
                (kind, _) => bail!("a column of the kind {kind:?} is given a value of another"),
            };
        }
        query.sql(end).execute(conn)?
    }))
}

pub(super) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// The table, name and type of every column.
pub(super) fn columns(conn: &mut Conn) -> anyhow::Result<Vec<[String; 3]>> {
    let sql = match conn {
        Conn::Sqlite(_) => {
            "SELECT t.name, c.name, lower(c.type) FROM sqlite_schema t, pragma_table_info(t.name) c
             WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%'"
        }
        Conn::Postgres(_) => {
            "SELECT t.relname, c.attname, format_type(c.atttypid, NULL)
             FROM pg_class t JOIN pg_attribute c ON c.attrelid = t.oid
             WHERE t.relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())
               AND t.relkind IN ('r', 'p') AND NOT t.relispartition
               AND c.attnum > 0 AND NOT c.attisdropped AND c.attgenerated = ''"
        }
    };
    texts(conn, sql)
}

/// Each table that refers to another, with that other.
fn references(conn: &mut Conn) -> anyhow::Result<Vec<[String; 2]>> {
    let sql = match conn {
        Conn::Sqlite(_) => {
            r#"SELECT t.name, k."table" FROM sqlite_schema t, pragma_foreign_key_list(t.name) k
               WHERE t.type = 'table'"#
        }
        Conn::Postgres(_) => {
            "SELECT child.relname, parent.relname FROM pg_constraint k
             JOIN pg_class child ON child.oid = k.conrelid JOIN pg_class parent ON parent.oid = k.confrelid
             WHERE k.connamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())"
        }
    };
    texts(conn, sql)
}

pub(super) fn is_blank(conn: &mut Conn) -> anyhow::Result<bool> {
    Ok(columns(conn)?.is_empty())
}

/// The versions that have been applied; none in a database that is not Sluicegate's.
pub(super) fn migrations(conn: &mut Conn) -> anyhow::Result<Vec<String>> {
    if columns(conn)?.iter().all(|[table, ..]| table != MIGRATIONS) {
        return Ok(Vec::new());
    }
    Ok(texts::<1>(conn, &format!("SELECT version FROM {MIGRATIONS} ORDER BY version"))?.into_flattened())
}

impl Table {
    /// Every table, each after the tables that it refers to.
    pub fn all(conn: &mut Conn) -> anyhow::Result<Vec<Self>> {
        let (mut columns, references) = (columns(conn)?, references(conn)?);
        columns.retain(|[table, ..]| table != MIGRATIONS);
        columns.sort();
        let mut left = Vec::new();
        for described in columns.chunk_by(|one, other| one[0] == other[0]) {
            let columns = described.iter().map(Column::described).collect::<Result<_, _>>()?;
            left.push(Self { name: described[0][0].clone(), columns });
        }
        let mut ordered = Vec::new();
        while !left.is_empty() {
            let is_left = |name: &String| left.iter().any(|table| table.name == *name);
            let is_free = |table: &Self| {
                references.iter().all(|[child, parent]| *child != table.name || !is_left(parent))
            };
            let next = left.iter().position(is_free).context("tables refer to each other in a circle")?;
            ordered.push(left.remove(next));
        }
        Ok(ordered)
    }

    pub fn column_names(&self) -> Vec<String> {
        self.columns.iter().map(|column| column.name.clone()).collect()
    }

    fn column_list(&self) -> String {
        Vec::from_iter(self.columns.iter().map(|column| quoted(&column.name))).join(", ")
    }

    pub(super) fn count(&self, conn: &mut Conn) -> anyhow::Result<u64> {
        match select(conn, &format!("SELECT count(*) FROM {}", quoted(&self.name)))?.concat()[..] {
            [Cell::Integer(rows)] => Ok(rows.try_into()?),
            _ => bail!("the rows of {} could not be counted", self.name),
        }
    }

    /// Holds one row in memory at a time.
    pub fn each_row(
        &self,
        conn: &mut Conn,
        mut take: impl FnMut(Vec<Cell>) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let query = sql_query(format!("SELECT {} FROM {}", self.column_list(), quoted(&self.name)));
        let take = |row: QueryResult<UntypedRow>| take(row?.0);
        match conn {
            Conn::Sqlite(conn) => query.load_iter::<UntypedRow, DefaultLoadingMode>(conn)?.try_for_each(take),
            Conn::Postgres(conn) => {
                query.load_iter::<UntypedRow, PgRowByRowLoadingMode>(conn)?.try_for_each(take)
            }
        }
    }

    /// `cells` are those of one or more whole rows.
    pub(super) fn insert(&self, conn: &mut Conn, cells: Vec<Cell>) -> anyhow::Result<()> {
        let lead = |index: usize| match index {
            0 => format!("INSERT INTO {} ({}) VALUES (", quoted(&self.name), self.column_list()),
            _ if index.is_multiple_of(self.columns.len()) => "), (".to_owned(),
            _ => ", ".to_owned(),
        };
        let cells = cells.into_iter().zip(self.columns.iter().cycle()).enumerate();
        execute(conn, cells.map(|(index, (cell, column))| (lead(index), column.kind, cell)), ")").map(drop)
    }
}

impl Column {
    fn described([table, name, declared]: &[String; 3]) -> anyhow::Result<Self> {
        let kind = match declared.as_str() {
            "boolean" => ColumnType::Boolean,
            "integer" | "bigint" => ColumnType::Integer,
            "text" => ColumnType::Text,
            "blob" | "bytea" => ColumnType::Bytes,
            _ => bail!("the column {table}.{name} is of the type {declared}, which Sluicegate does not use"),
        };
        Ok(Self { name: name.clone(), kind })
    }
}

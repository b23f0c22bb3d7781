//! A database of its own for each test, on the server that `scripts/test` started.

use sqlx::{AssertSqlSafe, Connection, PgConnection};

pub async fn fresh_database() -> String {
    let server = crate::required("NIGHTMEND_TEST_POSTGRES");
    let name = format!("test_{}", uuid::Uuid::new_v4().simple());
    let mut connection =
        PgConnection::connect(&format!("{server}/postgres")).await.expect("PostgreSQL answers");
    sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}")))
        .execute(&mut connection)
        .await
        .unwrap();
    format!("{server}/{name}?sslmode=disable")
}

pub fn dump(url: &str) -> String {
    crate::succeed(std::process::Command::new("pg_dump").arg(url))
}

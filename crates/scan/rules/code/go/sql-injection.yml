id: go-sql-injection
language: go
message: SQL is built from a value that can vary
note: Pass values as the query's parameters, and pick names from a fixed list.
rule:
  any:
    - kind: call_expression
      all:
        - has: {field: function, regex: \.(Query|QueryRow|Queryx|QueryRowx|Exec|MustExec|Prepare|Raw)$}
        - has:
            field: arguments
            has: {nthChild: 1, pattern: $SQL}
    - kind: call_expression
      all:
        - has: {field: function, regex: '\.(Query|QueryRow|Exec|Prepare)(Context)?$'}
        - has:
            field: arguments
            has: {nthChild: 1, regex: '(?i)ctx|context'}
        - has:
            field: arguments
            has: {nthChild: 2, pattern: $SQL}
metadata:
  cwe: CWE-89
  severity: high
  needs:
    - .query | .exec | .prepare | .raw(
    - select  | insert into | update  | delete from | drop  | alter table | create table | where  | order by
  sift:
    - \.(Query|Exec|MustExec|Prepare|Raw)\w*\(\s*[^\s)]
    - (?i)(["'`]|<<\S*\n)[\s(]*(select\s|with\s+\w+\s+as|insert\s|update\s+(\S+\s+set|["'`])|delete\s+from|(drop|alter|create)\s+[a-z]+\s|where\s|order
      by|from\s+\w+\s+where)|(sql|query|execute|stmt)\w*\s*(:?=|\()\s*(r|req|c)\.
  flow: {SQL: sql}
  offending:
    - |
      package main
      import f "fmt"
      func find(db *sql.DB, name string) {
        query := f.Sprintf("SELECT * FROM users WHERE name = '%s'", name)
        db.Query(query)
      }
    - |
      package main
      func find(ctx context.Context, name string) { db.QueryContext(ctx, "SELECT * FROM users WHERE name = "+name) }
  innocent:
    - |
      package main
      func find(name string) { db.Query("SELECT * FROM users WHERE name = $1", name) }
    - |
      package main
      const table = "users"
      func all(limit int) { db.Query(fmt.Sprintf("SELECT * FROM %s LIMIT %d", table, limit)) }

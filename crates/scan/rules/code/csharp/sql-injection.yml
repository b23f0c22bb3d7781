id: csharp-sql-injection
language: csharp
message: SQL is built from a value that can vary
note: Pass values as the query's parameters, and pick names from a fixed list.
rule:
  any:
    - kind: object_creation_expression
      all:
        - has: {field: type, regex: (Sql|Sqlite|SQLite|Npgsql|OleDb|Odbc|Oracle)(Command|DataAdapter)$}
        - has:
            field: arguments
            has: {nthChild: 1, pattern: $SQL}
    - kind: assignment_expression
      all:
        - has: {field: left, regex: CommandText$}
        - has: {field: right, pattern: $SQL}
    - kind: invocation_expression
      all:
        - has: {field: function, regex: '\.((From|Execute)SqlRaw|Query[A-Za-z]*|Execute(Scalar)?)(Async)?(<.*>)?$'}
        - has:
            field: arguments
            has: {nthChild: 1, pattern: $SQL}
metadata:
  cwe: CWE-89
  severity: high
  needs:
    - command( | commandtext | adapter( | sqlraw | .query | .execute
    - select  | insert into | update  | delete from | drop  | alter table | create table | where  | order by
  sift:
    - Command(Text|\()|Adapter\(|SqlRaw|\.(Query|Execute)
    - (?i)(["'`]|<<\S*\n)[\s(]*(select\s|with\s+\w+\s+as|insert\s|update\s+(\S+\s+set|["'`])|delete\s+from|(drop|alter|create)\s+[a-z]+\s|where\s|order
      by|from\s+\w+\s+where)|(sql|query|execute|stmt)\w*\s*(:?=|\()\s*Request
  flow: {SQL: sql}
  offending:
    - |
      class A {
        void Find(string name) {
          var sql = $"SELECT * FROM users WHERE name = '{name}'";
          var command = new SqlCommand(sql, db);
        }
      }
    - |
      class A {
        void Find(string name) { command.CommandText = string.Format("SELECT * FROM users WHERE name = {0}", name); }
      }
  innocent:
    - |
      class A {
        void Find() { new SqlCommand("SELECT * FROM users WHERE name = @name", db); }
      }
    - |
      class A {
        void Find(int id) { new SqlCommand("SELECT * FROM users WHERE id = " + id, db); }
      }

id: python-sql-injection
language: python
message: SQL is built from a value that can vary
note: Pass values as the query's parameters, and pick names from a fixed list.
rule:
  kind: call
  all:
    - has: {field: function, regex: \.(execute|executemany|executescript|exec_driver_sql|raw|fetch|fetchrow|fetchval)$|(^|\.)(read_sql|read_sql_query|RawSQL)$|^sqlalchemy\..*text$}
    - has:
        field: arguments
        has: {nthChild: 1, pattern: $SQL}
metadata:
  cwe: CWE-89
  severity: high
  needs:
    - .execute | .raw( | read_sql | rawsql | sqlalchemy | .fetch( | .fetchrow | .fetchval
    - select  | insert into | update  | delete from | drop  | alter table | create table | where  | order by | request
  sift:
    - \.(execute\w*|exec_driver_sql|raw|fetch\w*)\(\s*[^\s)]|read_sql|RawSQL|\btext(\(| as )
    - (?i)(["'`]|<<\S*\n)[\s(]*(select\s|with\s+\w+\s+as|insert\s|update\s+(\S+\s+set|["'`])|delete\s+from|(drop|alter|create)\s+[a-z]+\s|where\s|order
      by|from\s+\w+\s+where)|(sql|query|execute|stmt)\w*\s*(:?=|\()\s*request\.
  flow: {SQL: sql}
  offending:
    - |
      def find(db, name):
          query = "SELECT * FROM users WHERE name = '%s'" % name
          db.execute(query)
    - |
      def find(db, name):
          db.execute(f"DELETE FROM users WHERE name = {name}")
    - |
      def find(db, order):
          query = "SELECT * FROM users"
          if order:
              query += " ORDER BY " + order
          return db.execute(query)
    - |
      from sqlalchemy import text as sql
      def find(name):
          return sql("SELECT * FROM users WHERE name = {}".format(name))
  innocent:
    - |
      def find(db, name):
          db.execute("SELECT * FROM users WHERE name = %s", (name,))
    - |
      def find(db):
          table = "users"
          db.execute(f"SELECT * FROM {table}")
    - |
      def find(db, ids):
          marks = ", ".join("?" for _ in ids)
          db.execute(f"SELECT * FROM users WHERE id IN ({marks})", ids)
    - |
      def find(db, limit: int):
          db.execute(f"SELECT * FROM users LIMIT {limit}")
    - |
      def find(db, order):
          if order not in ORDERS:
              raise ValueError(order)
          db.execute("SELECT * FROM users ORDER BY " + order)
    - |
      def find(db, name):
          query = "SELECT " + name
          query = "SELECT 1"
          db.execute(query)
    - |
      def empty(cursor, table):
          cursor.execute(f"DELETE FROM {table}")
    - |
      def find(cursor, state):
          if state != "open" and state != "closed":
              raise ValueError(state)
          cursor.execute(f"SELECT * FROM tickets WHERE state = '{state}'")

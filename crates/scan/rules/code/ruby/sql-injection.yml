id: ruby-sql-injection
language: ruby
message: SQL is built from a value that can vary
note: Pass values as the query's parameters, and pick names from a fixed list.
rule:
  kind: call
  all:
    - has: {field: method, regex: ^(execute|exec|exec_query|find_by_sql|select_all|query)$}
    - has:
        field: arguments
        has:
          nthChild: 1
          pattern: $SQL
          not: {kind: array}
metadata:
  cwe: CWE-89
  severity: high
  needs:
    - .execute | .exec | find_by_sql | select_all | .query
    - select  | insert into | update  | delete from | drop  | alter table | create table | where  | order by
  sift:
    - \.(execute|exec|exec_query|select_all|query)\b|find_by_sql
    - (?i)(["'`]|<<\S*\n)[\s(]*(select\s|with\s+\w+\s+as|insert\s|update\s+(\S+\s+set|["'`])|delete\s+from|(drop|alter|create)\s+[a-z]+\s|where\s|order
      by|from\s+\w+\s+where)|(sql|query|execute|stmt)\w*\s*(:?=|\()\s*params
  flow: {SQL: sql}
  offending:
    - |
      def find(name)
        sql = "SELECT * FROM users WHERE name = '#{name}'"
        db.execute(sql)
      end
  innocent:
    - |
      def find(name)
        db.execute("SELECT * FROM users WHERE name = #{db.quote(name)}")
      end

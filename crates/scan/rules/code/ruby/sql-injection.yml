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

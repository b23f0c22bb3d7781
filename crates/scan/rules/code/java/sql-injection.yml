id: java-sql-injection
language: java
message: SQL is built from a value that can vary
note: Pass values as the query's parameters, and pick names from a fixed list.
rule:
  kind: method_invocation
  all:
    - has: {field: name, regex: '^(execute|executeQuery|executeUpdate|addBatch|prepareStatement|prepareCall|create(Native|SQL)?Query|query|queryFor[A-Za-z]+|update|rawQuery)$'}
    - has:
        field: arguments
        has: {nthChild: 1, pattern: $SQL}
metadata:
  cwe: CWE-89
  severity: high
  needs:
    - .execute | preparestatement | preparecall | query( | .queryfor | .update( | addbatch
    - 'select  | insert into | update  | delete from | drop  | alter table | create table | where  | order by | from '
  sift:
    - \.(execute\w*|addBatch|prepare\w+|create\w*Query|query\w*|update|rawQuery)\(\s*[^\s)]
    - (?i)(["'`]|<<\S*\n)[\s(]*(select\s|with\s+\w+\s+as|insert\s|update\s+(\S+\s+set|["'`])|delete\s+from|(drop|alter|create)\s+[a-z]+\s|where\s|order
      by|from\s+\w+\s+where)|(sql|query|execute|stmt)\w*\s*(:?=|\()\s*req
  flow: {SQL: sql}
  offending:
    - |
      class A {
        void find(Statement db, String name) {
          String query = "SELECT * FROM users WHERE name = '" + name + "'";
          db.executeQuery(query);
        }
      }
    - |
      class A {
        void find(String name) {
          StringBuilder sql = new StringBuilder("SELECT * FROM users");
          sql.append(" WHERE name = ").append(name);
          db.prepareStatement(sql.toString());
        }
      }
    - |
      class A {
        void find(String name) { jdbc.queryForList(String.format("SELECT * FROM users WHERE name = %s", name)); }
      }
  innocent:
    - |
      class A {
        void find() { db.prepareStatement("SELECT * FROM " + TABLE + " WHERE name = ?"); }
      }
    - |
      class A {
        void find(long id) { db.executeQuery("SELECT * FROM users WHERE id = " + id); }
      }

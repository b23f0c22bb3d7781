id: js-sql-injection
language: javascript
message: SQL is built from a value that can vary
note: Pass values as the query's parameters, and pick names from a fixed list.
rule:
  any:
    - kind: call_expression
      all:
        - has: {field: function, regex: \.(query|execute|raw|prepare|\$queryRawUnsafe|\$executeRawUnsafe)$}
        - has:
            field: arguments
            kind: arguments
            has: {nthChild: 1, pattern: $SQL}
    - kind: call_expression
      all:
        - has: {field: function, regex: '(?i)(db|database|conn|sqlite)\.(exec|run|all|get|each)$'}
        - has:
            field: arguments
            has: {nthChild: 1, pattern: $SQL}
metadata:
  cwe: CWE-89
  severity: high
  needs:
    - .query( | .execute( | .raw( | .exec( | .run( | .all( | .get( | .prepare( | rawunsafe | whereraw
    - select  | insert into | update  | delete from | drop  | alter table | create table | where  | order by
    - select  | insert into | delete from | update  | drop table | req.
  sift:
    - \.(query|execute|raw|prepare|\$\w+Unsafe)\(|(?i:db|database|conn|sqlite)\.(exec|run|all|get|each)\(
    - (?i)(["'`]|<<\S*\n)[\s(]*(select\s|with\s+\w+\s+as|insert\s|update\s+(\S+\s+set|["'`])|delete\s+from|(drop|alter|create)\s+[a-z]+\s|where\s|order
      by|from\s+\w+\s+where)|(sql|query|execute|stmt)\w*\s*(:?=|\()\s*(req|request|ctx)\.
  flow: {SQL: sql}
  offending:
    - function find(db, name) { return db.query(`SELECT * FROM users WHERE name = '${name}'`); }
    - |
      app.get("/", (req, res) => {
        const { id } = req.query;
        const sql = "SELECT * FROM users WHERE id = " + id;
        db.all(sql, done);
      });
  innocent:
    - function find(db, name) { return db.query("SELECT * FROM users WHERE name = $1", [name]); }
    - |
      const table = "users";
      function all(db) { return db.query(`SELECT * FROM ${table}`); }
    - function find(db, ids) { return db.query(`SELECT * FROM users WHERE id IN (${ids.map(() => "?").join(",")})`, ids); }
    - function find(db, name) { return db.query(sql`SELECT * FROM users WHERE name = ${name}`); }

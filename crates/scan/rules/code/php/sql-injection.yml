id: php-sql-injection
language: php
message: SQL is built from a value that can vary
note: Pass values as the query's parameters, and pick names from a fixed list.
rule:
  any:
    - kind: function_call_expression
      all:
        - has: {field: function, regex: '(?i)^\\?(mysqli_query|mysqli_multi_query|pg_query)$'}
        - has:
            field: arguments
            has: {nthChild: 2, pattern: $SQL}
    - kind: function_call_expression
      all:
        - has: {field: function, regex: '(?i)^\\?(mysql_query|pg_query)$'}
        - has:
            field: arguments
            has: {nthChild: 1, pattern: $SQL}
    - any:
        - {kind: member_call_expression}
        - {kind: scoped_call_expression}
      all:
        - has: {field: name, regex: ^(query|exec|prepare|executeQuery|select|statement|raw|get_results)$}
        - has:
            field: arguments
            has: {nthChild: 1, pattern: $SQL}
metadata:
  cwe: CWE-89
  severity: high
  needs:
    - 'query( | exec( | prepare( | db:: | raw( | get_results'
    - select  | insert into | update  | delete from | drop  | alter table | create table | where  | order by
  sift:
    - (->|::)(query|exec|prepare|executeQuery|select|statement|raw|get_results)\s*\(\s*[^\s)\[]|(?i:mysqli?_\w*query|pg_query)
    - (?i)(["'`]|<<\S*\n)[\s(]*(select\s|with\s+\w+\s+as|insert\s|update\s+(\S+\s+set|["'`])|delete\s+from|(drop|alter|create)\s+[a-z]+\s|where\s|order
      by|from\s+\w+\s+where)|(sql|query|execute|stmt)\w*\s*(:?=|\()\s*\$(_|request)
  flow: {SQL: sql}
  offending:
    - |
      $id = $_GET["id"];
      $query = "SELECT * FROM users WHERE id = '$id'";
      mysqli_query($db, $query);
    - function find($db, $name) { return $db->query("SELECT * FROM users WHERE name = " . $name); }
  innocent:
    - $db->prepare("SELECT * FROM users WHERE id = ?");
    - |
      $id = (int) $_GET["id"];
      $db->query("SELECT * FROM users WHERE id = $id");

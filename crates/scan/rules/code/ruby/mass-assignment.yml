id: ruby-mass-assignment
language: ruby
message: A request may set any attribute of a record
note: Name the attributes that are permitted.
rule:
  kind: call
  all:
    - has: {field: method, regex: ^permit!$}
    - has: {field: receiver, regex: ^params}
metadata:
  cwe: CWE-915
  severity: medium
  needs:
    - permit!
  offending:
    - User.create(params.require(:user).permit!)
  innocent:
    - User.create(params.require(:user).permit(:name))

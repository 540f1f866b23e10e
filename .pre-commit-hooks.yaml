# Both take folders, not the changed files: pre-commit would pass neither a deleted contract nor one whose import changed.
- id: meshgov-lint
  name: Lint data contracts
  entry: meshgov lint
  args: [contracts]
  language: python
  additional_dependencies: [grpcio-tools, googleapis-common-protos]
  pass_filenames: false
  files: \.(ya?ml|json|proto|avsc|avpr|sql|ddl)$

- id: meshgov-gate
  name: Check changes to data contracts
  entry: meshgov gate --base HEAD
  args: [contracts]
  language: python
  additional_dependencies: [grpcio-tools, googleapis-common-protos]
  pass_filenames: false
  always_run: true

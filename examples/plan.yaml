# A plan for the small shop that `tierwork demo` creates. From that project's folder:
#
#   tierwork plan check PATH/TO/plan.yaml    # validates it and prints its layers; needs no key
#   tierwork run --plan PATH/TO/plan.yaml
#
# docs/reference/plans.md describes every key.

goal: Let the shop export a cart as CSV, and document its modules

# These must pass on the delivered commit. A project with dependencies also needs `setup`, such as `setup: uv sync`.
checks: [python3 -m unittest]

# No subtask may change these paths.
protected: [tests/test_discount.py, tests/test_money.py, tests/test_receipt.py]

subtasks:
  # An agent does this one. It may change only its outputs, and is accepted only if its check passes.
  - id: export
    name: Export a cart as CSV
    brief: >
      Write to_csv(lines), which returns a cart's (name, unit price, quantity) lines as CSV text
      with the header name,price,quantity. Names may contain commas and quotes. Add tests.
    inputs: [shop/cart.py]
    outputs: [shop/export.py, tests/test_export.py]
    checks: [python3 -m unittest tests.test_export]

  # This becomes one subtask per matching file. They run at the same time as each other and as `readme`.
  - id: docstrings
    for_each: "shop/*.py"
    deps: [export]
    name: Document {item}
    brief: Give {item} a one-line module docstring that says what the module is for. Change no code.
    outputs: ["{item}"]
    checks: ["python3 -c 'import ast, sys; assert ast.get_docstring(ast.parse(sys.stdin.read()))' < {item}"]

  # No command can prove this one, so a reviewer judges it against `acceptance`. `plan check` warns of that.
  - id: readme
    name: Describe the export
    deps: [export]
    role: writer
    brief: Add a short section on the CSV export to the README.
    outputs: [README.md]
    acceptance: [The README has an example of to_csv that matches the code.]

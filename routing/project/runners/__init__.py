"""Readers of what each test runner reports. Each gives one `SuiteResults` for each run that it finds."""

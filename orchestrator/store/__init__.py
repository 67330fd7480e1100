"""The tables, the transactions and the queries. It decides nothing."""
